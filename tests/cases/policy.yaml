snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: db}
      annotations: {node.alpha.kubernetes.io/ttl: '0'}
    status:
      capacity: {cpu: '104', memory: 214869408Ki, pods: '256'}
      allocatable: {cpu: 103500m, memory: 212772256Ki, pods: '256'}
  pods:
  - metadata: {namespace: default, name: besteffort-1, uid: uid-00001}
    spec: {nodeName: n1, containers: [{name: main, resources: {}}], priority: 0}
    status: {phase: Running, qosClass: BestEffort}
  - metadata: {namespace: shop, name: ls-2, uid: uid-00002}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 6350m, memory: 15616Mi}}}], priority: 0}
    status: {phase: Running, qosClass: Burstable}
  config:
    colocation-config: '{"enable":true,"cpuCalculatePolicy":"maxUsageRequest","memoryCalculatePolicy":"usage","cpuReclaimThresholdPercent":128}'
  report:
    time: '2026-03-02T11:59:20Z'
    node: {cpuMilli: 12876, memoryBytes: 31374713112}
    system: {cpuMilli: 2788, memoryBytes: 10708792494}
    pods:
    - {uid: uid-00001, namespace: default, name: besteffort-1, priority: koord-batch, qos: BE, usage: {cpuMilli: 1822, memoryBytes: 3436435412}}
    - {uid: uid-00002, namespace: shop, name: ls-2, priority: koord-prod, qos: LS, usage: {cpuMilli: 8266, memoryBytes: 17229485206}}
    hostApplications: []
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 122066, kubernetes.io/batch-memory: 115078800265, kubernetes.io/mid-cpu: 0, kubernetes.io/mid-memory: 0, headroom.io/non-be-cpu: 101212,
    headroom.io/non-be-memory: 209317481298}
  origin: {kubernetes.io/batch-cpu: 122066, kubernetes.io/batch-memory: 115078800265}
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
      capacity: {cpu: '104', memory: 216003008Ki, pods: '256'}
      allocatable: {cpu: '102', memory: 215900608Ki, pods: '256'}
  pods:
  - metadata: {namespace: default, name: besteffort-1, uid: uid-00001}
    spec: {nodeName: n1, containers: [{name: main, resources: {}}], priority: 0}
    status: {phase: Running, qosClass: BestEffort}
  - metadata: {namespace: shop, name: ls-2, uid: uid-00002, labels: {koordinator.sh/qosClass: LS}}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: '2', memory: 4544Mi}}}], priority: 0}
    status: {phase: Running, qosClass: Burstable}
  config:
    colocation-config: '{"enable":true,"cpuCalculatePolicy":"usage","memoryCalculatePolicy":"request","cpuReclaimThresholdPercent":132}'
  report:
    time: '2026-03-02T11:59:14Z'
    node: {cpuMilli: 4993, memoryBytes: 23754052351}
    system: {cpuMilli: 4469, memoryBytes: 9771870562}
    pods:
    - {uid: uid-00002, namespace: shop, name: ls-2, priority: koord-prod, qos: LS, usage: {cpuMilli: 0, memoryBytes: 5254023640}}
    - {uid: uid-00001, namespace: default, name: besteffort-1, priority: koord-batch, qos: BE, usage: {cpuMilli: 524, memoryBytes: 8728158149}}
    hostApplications: []
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 132811, kubernetes.io/batch-memory: 138902015181, kubernetes.io/mid-cpu: 0, kubernetes.io/mid-memory: 0, headroom.io/non-be-cpu: 99531,
    headroom.io/non-be-memory: 211415209630}
  origin: {kubernetes.io/batch-cpu: 132811, kubernetes.io/batch-memory: 138902015181}
  zones: null
  beCpuBudgetMilli: null
