snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: web}
      annotations: {node.alpha.kubernetes.io/ttl: '0'}
    status:
      capacity: {cpu: '16', memory: 33351232Ki, pods: '256'}
      allocatable: {cpu: '14', memory: 32724544Ki, pods: '256'}
  pods:
  - metadata: {namespace: shop, name: mid-1, uid: uid-00001}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 750m, memory: 512Mi}}}], priority: 7500}
    status: {phase: Running, qosClass: Burstable}
  config:
    colocation-config: '{"enable":true,"cpuCalculatePolicy":"maxUsageRequest","memoryCalculatePolicy":"maxUsageRequest"}'
  report:
    time: '2026-03-02T11:59:50Z'
    node: {cpuMilli: 929, memoryBytes: 1239276113}
    system: {cpuMilli: 929, memoryBytes: 1239276113}
    pods: []
    hostApplications: []
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 6850, kubernetes.io/batch-memory: 20422432995, kubernetes.io/mid-cpu: 0, kubernetes.io/mid-memory: 0, headroom.io/non-be-cpu: 14000,
    headroom.io/non-be-memory: 32912385455}
  origin: {kubernetes.io/batch-cpu: 6850, kubernetes.io/batch-memory: 20422432995}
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
      capacity: {cpu: '104', memory: 432494816Ki, pods: '256'}
      allocatable: {cpu: 103900m, memory: 432392416Ki, pods: '256'}
  pods:
  - metadata: {namespace: shop, name: ls-1, uid: uid-00001, labels: {koordinator.sh/qosClass: LS}}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 3050m, memory: 7488Mi}}}], priority: 0}
    status: {phase: Running, qosClass: Burstable}
  config:
    colocation-config: '{"enable":true,"memoryCalculatePolicy":"maxUsageRequest"}'
  report:
    time: '2026-03-02T11:59:08Z'
    node: {cpuMilli: 5497, memoryBytes: 19211667165}
    system: {cpuMilli: 5497, memoryBytes: 19211667165}
    pods: []
    hostApplications: []
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 53853, kubernetes.io/batch-memory: 260805145277, kubernetes.io/mid-cpu: 0, kubernetes.io/mid-memory: 0, headroom.io/non-be-cpu: 98503,
    headroom.io/non-be-memory: 423663024419}
  origin: {kubernetes.io/batch-cpu: 53853, kubernetes.io/batch-memory: 260805145277}
  zones: null
  beCpuBudgetMilli: null
