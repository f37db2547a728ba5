snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: db}
      annotations: {node.alpha.kubernetes.io/ttl: '0'}
    status:
      capacity: {cpu: '128', memory: 1Ti, pods: '256'}
      allocatable: {cpu: 127900m, memory: 1020Gi, pods: '256'}
  pods:
  - metadata: {namespace: default, name: ls-1, uid: uid-00001}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 5850m, memory: 44160Mi}}}], priority: 0}
    status: {phase: Running, qosClass: Burstable}
  config:
    colocation-config: '{"enable":true}'
  report:
    time: '2026-03-02T11:59:53Z'
    node: {cpuMilli: 6590}
    system: {}
    pods:
    - {uid: uid-00001, namespace: default, name: ls-1, priority: koord-prod, qos: LS, usage: {cpuMilli: 0}}
    hostApplications: []
expect: {state: degraded, resources: null, origin: null, zones: null, beCpuBudgetMilli: null}
---
snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: db}
      annotations: {node.alpha.kubernetes.io/ttl: '0'}
    status:
      capacity: {cpu: '4', memory: 33438432Ki, pods: '256'}
      allocatable: {cpu: 3750m, memory: 33336032Ki, pods: '256'}
  pods:
  - metadata: {namespace: shop, name: besteffort-1, uid: uid-00001}
    spec: {nodeName: n1, containers: [{name: main, resources: {}}], priority: 0}
    status: {phase: Running, qosClass: BestEffort}
  config:
    colocation-config: '{"enable":true,"cpuCalculatePolicy":"Usage","memoryCalculatePolicy":"maxUsageRequest","cpuReclaimThresholdPercent":121,"memoryReclaimThresholdPercent":127}'
  report:
    time: '2026-03-02T11:59:43Z'
    node: {cpuMilli: 260, memoryBytes: 2160237045}
    pods:
    - {uid: uid-00001, namespace: shop, name: besteffort-1, priority: koord-batch, qos: BE, usage: {cpuMilli: 252, memoryBytes: 1911189246}}
    hostApplications: []
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 4590, kubernetes.io/batch-memory: 43236964248, kubernetes.io/mid-cpu: 0, kubernetes.io/mid-memory: 0, headroom.io/non-be-cpu: 3750,
    headroom.io/non-be-memory: 33991906569}
  origin: {kubernetes.io/batch-cpu: 4590, kubernetes.io/batch-memory: 43236964248}
  zones: null
  beCpuBudgetMilli: null
