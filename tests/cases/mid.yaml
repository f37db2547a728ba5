snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: web}
      annotations: {node.alpha.kubernetes.io/ttl: '0'}
    status:
      capacity: {cpu: '16', memory: 64Gi, pods: '256'}
      allocatable: {cpu: 15750m, memory: 65436Mi, pods: '256'}
  pods:
  - metadata: {namespace: default, name: besteffort-1, uid: uid-00001}
    spec: {nodeName: n1, containers: [{name: main, resources: {}}], priority: 0}
    status: {phase: Running, qosClass: BestEffort}
  - metadata: {namespace: default, name: ls-2, uid: uid-00002}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 450m, memory: 3136Mi}}}], priority: 0}
    status: {phase: Running, qosClass: Burstable}
  config:
    colocation-config: '{"enable":true,"midReclaimMode":"static","midStaticCPUReservedPercent":0,"midStaticMemoryReservedPercent":0}'
  report:
    time: '2026-03-02T11:59:35Z'
    node: {cpuMilli: 1763, memoryBytes: 4496042484}
    system: {cpuMilli: 1197, memoryBytes: 858612458}
    pods:
    - {uid: uid-00002, namespace: default, name: ls-2, priority: koord-prod, qos: LS, usage: {cpuMilli: 493, memoryBytes: 2932544288}}
    - {uid: uid-00001, namespace: default, name: besteffort-1, priority: koord-batch, qos: BE, usage: {cpuMilli: 73, memoryBytes: 704885738}}
    hostApplications: []
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 7910, kubernetes.io/batch-memory: 40876503133, kubernetes.io/mid-cpu: 0, kubernetes.io/mid-memory: 0, headroom.io/non-be-cpu: 14803,
    headroom.io/non-be-memory: 67860864278}
  origin: {kubernetes.io/batch-cpu: 7910, kubernetes.io/batch-memory: 40876503133}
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
      capacity: {cpu: '48', memory: 401289984Ki, pods: '256'}
      allocatable: {cpu: 47900m, memory: 400663296Ki, pods: '256'}
  pods:
  - metadata: {namespace: shop, name: ls-1, uid: uid-00001}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: '2', memory: 18752Mi}}}], priority: 0}
    status: {phase: Running, qosClass: Burstable}
  - metadata: {namespace: default, name: ls-2, uid: uid-00002}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 1750m, memory: 6976Mi}}}], priority: 0}
    status: {phase: Running, qosClass: Burstable}
  config:
    colocation-config: '{"enable":true,"midUnallocatedPercent":58,"midCPUThresholdPercent":84}'
  report:
    time: '2026-03-02T11:59:52Z'
    node: {cpuMilli: 48694, memoryBytes: 416725830525}
    system: {cpuMilli: 439, memoryBytes: 9215488707}
    pods:
    - {uid: uid-00002, namespace: default, name: ls-2, priority: koord-prod, qos: LS, usage: {cpuMilli: 1707, memoryBytes: 1794979587}}
    - {uid: uid-00001, namespace: shop, name: ls-1, priority: koord-prod, qos: LS, usage: {cpuMilli: 2015, memoryBytes: 9901491328}}
    hostApplications: []
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 24639, kubernetes.io/batch-memory: 246186653729, kubernetes.io/mid-cpu: 25410, kubernetes.io/mid-memory: 217342061116, headroom.io/non-be-cpu: 47561,
    headroom.io/non-be-memory: 401705454909}
  origin: {kubernetes.io/batch-cpu: 24639, kubernetes.io/batch-memory: 246186653729}
  zones: null
  beCpuBudgetMilli: null
