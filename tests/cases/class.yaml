snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: web}
      annotations: {node.alpha.kubernetes.io/ttl: '0'}
    status:
      capacity: {cpu: '4', memory: 16Gi, pods: '256'}
      allocatable: {cpu: '4', memory: 16Gi, pods: '256'}
  pods:
  - metadata: {namespace: shop, name: besteffort-1, uid: uid-00001}
    spec: {nodeName: n1, containers: [{name: main, resources: {}}], priority: 7999}
    status: {phase: Running, qosClass: BestEffort}
  - metadata: {namespace: default, name: lsr-2, uid: uid-00002}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 150m, memory: 1088Mi}, limits: {cpu: 150m, memory: 1088Mi}}}], priority: 4999}
    status: {phase: Running, qosClass: Guaranteed}
  config:
    colocation-config: '{"enable":true}'
  report:
    time: '2026-03-02T11:59:40Z'
    node: {cpuMilli: 340, memoryBytes: 1881388674}
    system: {cpuMilli: 84, memoryBytes: 474489172}
    pods:
    - {uid: uid-00002, namespace: default, name: lsr-2, priority: koord-prod, qos: LSR, usage: {cpuMilli: 63, memoryBytes: 972778029}}
    - {uid: uid-00001, namespace: shop, name: besteffort-1, priority: koord-mid, qos: BE, usage: {cpuMilli: 193, memoryBytes: 434121473}}
    hostApplications: []
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 2060, kubernetes.io/batch-memory: 9285526296, kubernetes.io/mid-cpu: 0, kubernetes.io/mid-memory: 0, headroom.io/non-be-cpu: 3916,
    headroom.io/non-be-memory: 16705380012}
  origin: {kubernetes.io/batch-cpu: 2060, kubernetes.io/batch-memory: 9285526296}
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
      capacity: {cpu: '104', memory: 216845408Ki, pods: '256'}
      allocatable: {cpu: '104', memory: 212651104Ki, pods: '256'}
  pods:
  - metadata: {namespace: shop, name: lsr-1, uid: uid-00001, labels: {koordinator.sh/qosClass: ''}}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 6700m, memory: 10880Mi}, limits: {cpu: 6700m, memory: 10880Mi}}}], priority: -10}
    status: {phase: Running, qosClass: Guaranteed}
  - metadata: {namespace: default, name: ls-2, uid: uid-00002, labels: {koordinator.sh/qosClass: be}}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 2100m, memory: 15552Mi}}}], priority: 3000}
    status: {phase: Running, qosClass: Burstable}
  config:
    colocation-config: '{"enable":true}'
  report:
    time: '2026-03-02T11:59:27Z'
    node: {cpuMilli: 1827, memoryBytes: 32988092363}
    system: {cpuMilli: 582, memoryBytes: 9793468268}
    pods:
    - {uid: uid-00002, namespace: default, name: ls-2, priority: koord-free, qos: LS, usage: {cpuMilli: 708, memoryBytes: 11885036499}}
    - {uid: uid-00001, namespace: shop, name: lsr-1, priority: koord-prod, qos: LSR, usage: {cpuMilli: 537, memoryBytes: 11309587596}}
    hostApplications: []
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 61281, kubernetes.io/batch-memory: 123229247701, kubernetes.io/mid-cpu: 0, kubernetes.io/mid-memory: 0, headroom.io/non-be-cpu: 103418,
    headroom.io/non-be-memory: 212256229524}
  origin: {kubernetes.io/batch-cpu: 61281, kubernetes.io/batch-memory: 123229247701}
  zones: null
  beCpuBudgetMilli: null
