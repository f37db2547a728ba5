snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: db}
    status:
      capacity: {cpu: '104', memory: 215867808Ki, pods: '256'}
      allocatable: {cpu: '103', memory: 215867808Ki, pods: '256'}
  pods:
  - metadata: {namespace: shop, name: batch-1, uid: uid-00001, labels: {koordinator.sh/qosClass: BE}}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {kubernetes.io/batch-cpu: '4700', kubernetes.io/batch-memory: 4736Mi}, limits: {kubernetes.io/batch-cpu: '4700',
              kubernetes.io/batch-memory: 4736Mi}}}], priority: 5500}
    status: {phase: Running, qosClass: BestEffort}
  config:
    colocation-config: '{"enable":true}'
    cpu-normalization-config: '{"enable":true}'
  report:
    time: '2026-03-02T11:59:31Z'
    node: {cpuMilli: 7551, memoryBytes: 1837365010}
    system: {cpuMilli: 5911, memoryBytes: 108618724}
    pods:
    - {uid: uid-00001, namespace: shop, name: batch-1, priority: koord-batch, qos: BE, usage: {cpuMilli: 1640, memoryBytes: 1728746286}}
    hostApplications: []
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 56489, kubernetes.io/batch-memory: 143572994281, kubernetes.io/mid-cpu: 0, kubernetes.io/mid-memory: 0, headroom.io/non-be-cpu: 98089,
    headroom.io/non-be-memory: 220940016668}
  origin: {kubernetes.io/batch-cpu: 56489, kubernetes.io/batch-memory: 143572994281}
  zones: null
  beCpuBudgetMilli: null
---
snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: web}
    status:
      capacity: {cpu: '16', memory: 32Gi, pods: '256'}
      allocatable: {cpu: '14', memory: 32Gi, pods: '256'}
  pods:
  - metadata: {namespace: shop, name: besteffort-1, uid: uid-00001}
    spec: {nodeName: n1, containers: [{name: main, resources: {}}], priority: 0}
    status: {phase: Running, qosClass: BestEffort}
  - metadata: {namespace: default, name: ls-2, uid: uid-00002, labels: {koordinator.sh/qosClass: LS}}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 1150m, memory: 384Mi}}}], priority: 0}
    status: {phase: Running, qosClass: Burstable}
  - metadata: {namespace: shop, name: mid-3, uid: uid-00003}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 1050m, memory: 1472Mi}}}], priority: 7500}
    status: {phase: Running, qosClass: Burstable}
  config:
    colocation-config: '{"enable":true}'
    cpu-normalization-config: '{"enable":true}'
  report:
    time: '2026-03-02T11:59:23Z'
    node: {cpuMilli: 3177, memoryBytes: 6722608540}
    system: {cpuMilli: 594, memoryBytes: 2494871603}
    pods:
    - {uid: uid-00001, namespace: shop, name: besteffort-1, priority: koord-batch, qos: BE, usage: {cpuMilli: 19, memoryBytes: 2896996721}}
    - {uid: uid-00002, namespace: default, name: ls-2, priority: koord-prod, qos: LS, usage: {cpuMilli: 859, memoryBytes: 478902819}}
    - {uid: uid-00003, namespace: shop, name: mid-3, priority: koord-mid, qos: LS, usage: {cpuMilli: 1705, memoryBytes: 851837397}}
    hostApplications: []
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 5036, kubernetes.io/batch-memory: 18508218121, kubernetes.io/mid-cpu: 0, kubernetes.io/mid-memory: 0, headroom.io/non-be-cpu: 14000,
    headroom.io/non-be-memory: 31864866765}
  origin: {kubernetes.io/batch-cpu: 5036, kubernetes.io/batch-memory: 18508218121}
  zones: null
  beCpuBudgetMilli: null
