snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: db}
      annotations: {node.alpha.kubernetes.io/ttl: '0'}
    status:
      capacity: {cpu: '32', memory: 133411328Ki, pods: '256'}
      allocatable: {cpu: '31', memory: 133411328Ki, pods: '256'}
  pods:
  - metadata: {namespace: shop, name: lsr-1, uid: uid-00001}
    spec: {nodeName: n2, containers: [{name: main, resources: {requests: {cpu: 1500m, memory: 8768Mi}, limits: {cpu: 1500m, memory: 8768Mi}}}], priority: 0}
    status: {phase: Running, qosClass: Guaranteed}
  - metadata: {namespace: default, name: mid-2, uid: uid-00002}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 1050m, memory: 8Gi}}}], priority: 7500}
    status: {phase: Pending, qosClass: Burstable}
  config:
    colocation-config: '{"enable":true}'
  report:
    time: '2026-03-02T11:59:20Z'
    node: {cpuMilli: 448, memoryBytes: 10305204136}
    system: {cpuMilli: 368, memoryBytes: 3666876555}
    pods:
    - {uid: uid-00002, namespace: default, name: mid-2, priority: koord-mid, qos: LS, usage: {cpuMilli: 80, memoryBytes: 6638327581}}
    hostApplications: []
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 18120, kubernetes.io/batch-memory: 78493375781, kubernetes.io/mid-cpu: 0, kubernetes.io/mid-memory: 0, headroom.io/non-be-cpu: 31000,
    headroom.io/non-be-memory: 132946323317}
  origin: {kubernetes.io/batch-cpu: 18120, kubernetes.io/batch-memory: 78493375781}
  zones: null
  beCpuBudgetMilli: null
---
snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: db}
      annotations: {node.alpha.kubernetes.io/ttl: '0'}
    status:
      capacity: {cpu: '128', memory: 266272256Ki, pods: '256'}
      allocatable: {cpu: 127750m, memory: 265645568Ki, pods: '256'}
  pods:
  - metadata: {namespace: shop, name: lsr-1, uid: uid-00001, deletionTimestamp: '2026-03-02T12:00:20Z', deletionGracePeriodSeconds: 30}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 5350m, memory: 13824Mi}, limits: {cpu: 5350m, memory: 13824Mi}}}], priority: 0}
    status: {phase: Running, qosClass: Guaranteed}
  - metadata: {namespace: shop, name: mid-2, uid: uid-00002}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 1450m, memory: 2432Mi}}}], priority: 7500}
    status: {phase: Succeeded, qosClass: Burstable}
  config:
    colocation-config: '{"enable":true}'
  report:
    time: '2026-03-02T11:59:01Z'
    node: {cpuMilli: 9900, memoryBytes: 13089834442}
    system: {cpuMilli: 8431, memoryBytes: 11220717629}
    pods:
    - {uid: uid-00002, namespace: shop, name: mid-2, priority: koord-mid, qos: LS, usage: {cpuMilli: 1469, memoryBytes: 1869116813}}
    hostApplications: []
    prodReclaimable: {cpuMilli: 12073, memoryBytes: 26604544708}
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 61550, kubernetes.io/batch-memory: 149645464528, kubernetes.io/mid-cpu: 12073, kubernetes.io/mid-memory: 26604544708, headroom.io/non-be-cpu: 119569,
    headroom.io/non-be-memory: 261442072515}
  origin: {kubernetes.io/batch-cpu: 61550, kubernetes.io/batch-memory: 149645464528}
  zones: null
  beCpuBudgetMilli: null
