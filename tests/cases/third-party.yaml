snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: web}
      annotations: {node.alpha.kubernetes.io/ttl: '0', node.koordinator.sh/thirdPartyAllocations: '{"allocations":[]}'}
    status:
      capacity: {cpu: '48', memory: 401721984Ki, pods: '256'}
      allocatable: {cpu: 47500m, memory: 397527680Ki, pods: '256'}
  pods:
  - metadata: {namespace: default, name: besteffort-1, uid: uid-00001}
    spec: {nodeName: n1, containers: [{name: main, resources: {}}], priority: 0}
    status: {phase: Running, qosClass: BestEffort}
  - metadata: {namespace: shop, name: mid-2, uid: uid-00002}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 950m, memory: 17280Mi}}}], priority: 7500}
    status: {phase: Running, qosClass: Burstable}
  config:
    colocation-config: '{"enable":true,"batchCPUThresholdPercent":18,"batchMemoryThresholdPercent":135}'
  report:
    time: '2026-03-02T11:59:09Z'
    node: {cpuMilli: 1810, memoryBytes: 29564698409}
    system: {cpuMilli: 956, memoryBytes: 8676690702}
    pods:
    - {uid: uid-00002, namespace: shop, name: mid-2, priority: koord-mid, qos: LS, usage: {cpuMilli: 717, memoryBytes: 18861332993}}
    - {uid: uid-00001, namespace: default, name: besteffort-1, priority: koord-batch, qos: BE, usage: {cpuMilli: 137, memoryBytes: 2026674714}}
    hostApplications: []
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 8640, kubernetes.io/batch-memory: 239848128856, kubernetes.io/mid-cpu: 0, kubernetes.io/mid-memory: 0, headroom.io/non-be-cpu: 47044,
    headroom.io/non-be-memory: 402686620914}
  origin: {kubernetes.io/batch-cpu: 8640, kubernetes.io/batch-memory: 239848128856}
  zones: null
  beCpuBudgetMilli: null
---
snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: db}
      annotations: {node.alpha.kubernetes.io/ttl: '0', node.koordinator.sh/thirdPartyAllocations: '{"allocations":[{"name":"yarn-0","priority":"koord-batch","resources":{"kubernetes.io/batch-cpu":"43k","kubernetes.io/batch-memory":"2G"}},{"name":"yarn-1","priority":"koord-prod","resources":{"cpu":"2","memory":"1Gi"}}]}'}
    status:
      capacity: {cpu: '48', memory: 192Gi, pods: '256'}
      allocatable: {cpu: '46', memory: 195996Mi, pods: '256'}
  pods:
  - metadata: {namespace: default, name: lsr-1, uid: uid-00001, labels: {koordinator.sh/qosClass: LSR}}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 500m, memory: 3520Mi}, limits: {cpu: 500m, memory: 3520Mi}}}], priority: 0}
    status: {phase: Running, qosClass: Guaranteed}
  - metadata: {namespace: shop, name: besteffort-2, uid: uid-00002}
    spec: {nodeName: n1, containers: [{name: main, resources: {}}], priority: 0}
    status: {phase: Running, qosClass: BestEffort}
  config:
    colocation-config: '{"enable":true,"batchCPUThresholdPercent":33,"batchMemoryThresholdPercent":0}'
  report:
    time: '2026-03-02T11:59:06Z'
    node: {cpuMilli: 4259, memoryBytes: 15081127309}
    system: {cpuMilli: 3373, memoryBytes: 5424454934}
    pods:
    - {uid: uid-00002, namespace: shop, name: besteffort-2, priority: koord-batch, qos: BE, usage: {cpuMilli: 0, memoryBytes: 7508081351}}
    - {uid: uid-00001, namespace: default, name: lsr-1, priority: koord-prod, qos: LSR, usage: {cpuMilli: 886, memoryBytes: 2148591024}}
    hostApplications: []
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 0, kubernetes.io/batch-memory: 0, kubernetes.io/mid-cpu: 0, kubernetes.io/mid-memory: 0, headroom.io/non-be-cpu: 44627, headroom.io/non-be-memory: 200733975274}
  origin: {kubernetes.io/batch-cpu: 15840, kubernetes.io/batch-memory: 0}
  zones: null
  beCpuBudgetMilli: null
