snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: db}
      annotations: {node.alpha.kubernetes.io/ttl: '0'}
    status:
      capacity: {cpu: '128', memory: 520138Mi, pods: '256'}
      allocatable: {cpu: '126', memory: 520138Mi, pods: '256'}
  pods:
  - metadata: {namespace: shop, name: besteffort-1, uid: uid-00001}
    spec: {nodeName: n1, containers: [{name: main, resources: {}}], priority: 2000001000}
    status: {phase: Running, qosClass: BestEffort}
  config:
    colocation-config: '{"enable":true}'
  report:
    time: '2026-03-02T11:59:32Z'
    node: {cpuMilli: 14420, memoryBytes: 61994563683}
    system: {cpuMilli: 9768, memoryBytes: 36582604373}
    pods:
    - {uid: uid-00001, namespace: shop, name: besteffort-1, priority: koord-batch, qos: BE, usage: {cpuMilli: 4652, memoryBytes: 25411959310}}
    hostApplications: []
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 62380, kubernetes.io/batch-memory: 292518181585, kubernetes.io/mid-cpu: 0, kubernetes.io/mid-memory: 0, headroom.io/non-be-cpu: 118232,
    headroom.io/non-be-memory: 508821619115}
  origin: {kubernetes.io/batch-cpu: 62380, kubernetes.io/batch-memory: 292518181585}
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
      capacity: {cpu: '8', memory: 32Gi, pods: '256'}
      allocatable: {cpu: 7500m, memory: 32Gi, pods: '256'}
  pods:
  - metadata: {namespace: shop, name: besteffort-1, uid: uid-00001}
    spec: {nodeName: n1, containers: [{name: main, resources: {}}], priority: 2000000000}
    status: {phase: Running, qosClass: BestEffort}
  config:
    colocation-config: '{"enable":true,"cpuCalculatePolicy":"maxUsageRequest","memoryCalculatePolicy":"Request","cpuReclaimThresholdPercent":89}'
  report:
    time: '2026-03-02T11:59:50Z'
    node: {cpuMilli: 683, memoryBytes: 1330676941}
    system: {cpuMilli: 616, memoryBytes: 913039121}
    pods:
    - {uid: uid-00001, namespace: shop, name: besteffort-1, priority: koord-batch, qos: BE, usage: {cpuMilli: 67, memoryBytes: 417637820}}
    hostApplications: []
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 6437, kubernetes.io/batch-memory: 21003152999, kubernetes.io/mid-cpu: 0, kubernetes.io/mid-memory: 0, headroom.io/non-be-cpu: 7384,
    headroom.io/non-be-memory: 33446699247}
  origin: {kubernetes.io/batch-cpu: 6437, kubernetes.io/batch-memory: 21003152999}
  zones: null
  beCpuBudgetMilli: null
