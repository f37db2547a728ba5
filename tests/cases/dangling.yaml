snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: web}
      annotations: {node.alpha.kubernetes.io/ttl: '0'}
    status:
      capacity: {cpu: '32', memory: 133395328Ki, pods: '256'}
      allocatable: {cpu: '32', memory: 132768640Ki, pods: '256'}
  pods:
  - metadata: {namespace: shop, name: lsr-1, uid: uid-00001}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 1200m, memory: 4928Mi}, limits: {cpu: 1200m, memory: 4928Mi}}}], priority: 0}
    status: {phase: Running, qosClass: Guaranteed}
  - metadata: {namespace: default, name: besteffort-2, uid: uid-00002}
    spec: {nodeName: n1, containers: [{name: main, resources: {}}], priority: 0}
    status: {phase: Running, qosClass: BestEffort}
  config:
    colocation-config: '{"enable":true}'
  report:
    time: '2026-03-02T11:59:24Z'
    node: {cpuMilli: 4383, memoryBytes: 12821663024}
    system: {cpuMilli: 564, memoryBytes: 3403044098}
    pods:
    - {uid: uid-00002, namespace: default, name: besteffort-2, priority: koord-batch, qos: BE, usage: {cpuMilli: 1347, memoryBytes: 3100510030}}
    - {uid: uid-00001, namespace: shop, name: lsr-1, priority: koord-prod, qos: LSR, usage: {cpuMilli: 572, memoryBytes: 4304842976}}
    - {uid: uid-00003, namespace: default, name: gone-3, qos: LS, usage: {cpuMilli: 1900, memoryBytes: 2013265920}}
    hostApplications: []
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 16164, kubernetes.io/batch-memory: 79066777323, kubernetes.io/mid-cpu: 0, kubernetes.io/mid-memory: 0, headroom.io/non-be-cpu: 31436,
    headroom.io/non-be-memory: 133193771774}
  origin: {kubernetes.io/batch-cpu: 16164, kubernetes.io/batch-memory: 79066777323}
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
      capacity: {cpu: '96', memory: 401097984Ki, pods: '256'}
      allocatable: {cpu: 95750m, memory: 400995584Ki, pods: '256'}
  pods:
  - metadata: {namespace: default, name: ls-1, uid: uid-00001}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 2900m, memory: 11392Mi}}}], priority: 0}
    status: {phase: Running, qosClass: Burstable}
  - metadata: {namespace: default, name: ls-2, uid: uid-00002}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 2400m, memory: 14912Mi}}}], priority: 0}
    status: {phase: Running, qosClass: Burstable}
  config:
    colocation-config: '{"enable":true,"cpuCalculatePolicy":"request","memoryCalculatePolicy":"usage","memoryReclaimThresholdPercent":58}'
  report:
    time: '2026-03-02T11:59:50Z'
    node: {cpuMilli: 12745, memoryBytes: 27715775092}
    system: {cpuMilli: 7143, memoryBytes: 4847425079}
    pods:
    - {uid: uid-00002, namespace: default, name: ls-2, priority: koord-prod, qos: LS, usage: {cpuMilli: 1189, memoryBytes: 7559262252}}
    - {uid: uid-00003, namespace: default, name: gone-3, priority: koord-prod, qos: LS, usage: {cpuMilli: 950, memoryBytes: 6845104128}}
    - {uid: uid-00001, namespace: default, name: ls-1, priority: koord-prod, qos: LS, usage: {cpuMilli: 3463, memoryBytes: 8463983633}}
    hostApplications: []
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 44855, kubernetes.io/batch-memory: 210504339566, kubernetes.io/mid-cpu: 0, kubernetes.io/mid-memory: 0, headroom.io/non-be-cpu: 88857,
    headroom.io/non-be-memory: 405876910537}
  origin: {kubernetes.io/batch-cpu: 44855, kubernetes.io/batch-memory: 210504339566}
  zones: null
  beCpuBudgetMilli: null
