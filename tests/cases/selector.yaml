snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: db}
      annotations: {node.alpha.kubernetes.io/ttl: '0'}
    status:
      capacity: {cpu: '8', memory: 64Gi, pods: '256'}
      allocatable: {cpu: '8', memory: 65436Mi, pods: '256'}
  pods:
  - metadata: {namespace: default, name: mid-1, uid: uid-00001}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 300m, memory: 1216Mi}}}], priority: 7500}
    status: {phase: Running, qosClass: Burstable}
  - metadata: {namespace: default, name: ls-2, uid: uid-00002}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 300m, memory: 896Mi}}}], priority: 0}
    status: {phase: Running, qosClass: Burstable}
  config:
    colocation-config: '{"enable":true,"midCPUThresholdPercent":14,"midUnallocatedPercent":15,"memoryCalculatePolicy":"request","nodeConfigs":[{"name":"group-0","nodeSelector":{"matchLabels":{"pool":"db"}},"memoryReclaimThresholdPercent":57,"midUnallocatedPercent":92}],"extensions":{"a":1}}'
  report:
    time: '2026-03-02T11:59:49Z'
    node: {cpuMilli: 528, memoryBytes: 3160670340}
    system: {cpuMilli: 273, memoryBytes: 1974084615}
    pods:
    - {uid: uid-00001, namespace: default, name: mid-1, priority: koord-mid, qos: LS, usage: {cpuMilli: 228, memoryBytes: 320220047}}
    - {uid: uid-00002, namespace: default, name: ls-2, priority: koord-prod, qos: LS, usage: {cpuMilli: 27, memoryBytes: 866365678}}
    hostApplications: []
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 4272, kubernetes.io/batch-memory: 36850651628, kubernetes.io/mid-cpu: 1120, kubernetes.io/mid-memory: 60541398583, headroom.io/non-be-cpu: 7727,
    headroom.io/non-be-memory: 66745392121}
  origin: {kubernetes.io/batch-cpu: 4272, kubernetes.io/batch-memory: 36850651628}
  zones: null
  beCpuBudgetMilli: null
---
snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: web}
      annotations: {node.alpha.kubernetes.io/ttl: '0'}
    status:
      capacity: {cpu: '104', memory: 416Gi, pods: '256'}
      allocatable: {cpu: 103500m, memory: 412Gi, pods: '256'}
  pods:
  - metadata: {namespace: shop, name: batch-1, uid: uid-00001, labels: {koordinator.sh/qosClass: BE}}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {kubernetes.io/batch-cpu: '1000', kubernetes.io/batch-memory: 15104Mi}, limits: {kubernetes.io/batch-cpu: '1000',
              kubernetes.io/batch-memory: 15104Mi}}}], priority: 5500}
    status: {phase: Running, qosClass: BestEffort}
  - metadata: {namespace: shop, name: besteffort-2, uid: uid-00002}
    spec: {nodeName: n1, containers: [{name: main, resources: {}}], priority: 0}
    status: {phase: Running, qosClass: BestEffort}
  config:
    colocation-config: '{"enable":true,"batchCPUThresholdPercent":28,"nodeConfigs":[{"name":"group-0","nodeSelector":{"matchLabels":{}},"cpuReclaimThresholdPercent":99},{"name":"group-1","memoryCalculatePolicy":"usage","midUnallocatedPercent":88,"memoryReclaimThresholdPercent":79}]}'
  report:
    time: '2026-03-02T11:59:19Z'
    node: {cpuMilli: 3225, memoryBytes: 30712077627}
    system: {cpuMilli: 1177, memoryBytes: 19589971642}
    pods:
    - {uid: uid-00002, namespace: shop, name: besteffort-2, priority: koord-batch, qos: BE, usage: {cpuMilli: 1006, memoryBytes: 7152147879}}
    - {uid: uid-00001, namespace: shop, name: batch-1, priority: koord-batch, qos: BE, usage: {cpuMilli: 1042, memoryBytes: 3969958106}}
    hostApplications: []
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 29120, kubernetes.io/batch-memory: 270749817568, kubernetes.io/mid-cpu: 0, kubernetes.io/mid-memory: 0, headroom.io/non-be-cpu: 102823,
    headroom.io/non-be-memory: 427086627142}
  origin: {kubernetes.io/batch-cpu: 29120, kubernetes.io/batch-memory: 270749817568}
  zones: null
  beCpuBudgetMilli: null
