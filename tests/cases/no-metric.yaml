snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: db}
      annotations: {node.alpha.kubernetes.io/ttl: '0'}
    status:
      capacity: {cpu: '32', memory: 133632128Ki, pods: '256'}
      allocatable: {cpu: '31', memory: 133632128Ki, pods: '256'}
  pods:
  - metadata: {namespace: default, name: ls-1, uid: uid-00001, labels: {koordinator.sh/qosClass: LS}}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: '2', memory: 2880Mi}}}], priority: 0}
    status: {phase: Running, qosClass: Burstable}
  - metadata: {namespace: default, name: ls-2, uid: uid-00002}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 1500m, memory: 6592Mi}}}], priority: 0}
    status: {phase: Pending, qosClass: Burstable}
  config:
    colocation-config: '{"enable":true,"cpuCalculatePolicy":"usage","memoryCalculatePolicy":"usage","cpuReclaimThresholdPercent":67,"memoryReclaimThresholdPercent":93}'
  report:
    time: '2026-03-02T11:59:10Z'
    node: {cpuMilli: 2179, memoryBytes: 9989275238}
    system: {cpuMilli: 43, memoryBytes: 8330141306}
    pods:
    - {uid: uid-00001, namespace: default, name: ls-1, priority: koord-prod, qos: LS, usage: {cpuMilli: 2136, memoryBytes: 1659133932}}
    hostApplications: []
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 16804, kubernetes.io/batch-memory: 110359059907, kubernetes.io/mid-cpu: 0, kubernetes.io/mid-memory: 0, headroom.io/non-be-cpu: 31000,
    headroom.io/non-be-memory: 128509157766}
  origin: {kubernetes.io/batch-cpu: 16804, kubernetes.io/batch-memory: 110359059907}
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
      capacity: {cpu: '32', memory: 133660928Ki, pods: '256'}
      allocatable: {cpu: '31', memory: 131563776Ki, pods: '256'}
  pods:
  - metadata: {namespace: default, name: mid-1, uid: uid-00001}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 1450m, memory: 9280Mi}}}], priority: 7500}
    status: {phase: Running, qosClass: Burstable}
  - metadata: {namespace: default, name: besteffort-2, uid: uid-00002}
    spec: {nodeName: n1, containers: [{name: main, resources: {}}], priority: 0}
    status: {phase: Pending, qosClass: BestEffort}
  config:
    colocation-config: '{"enable":true,"cpuCalculatePolicy":"Usage","memoryCalculatePolicy":"Request","cpuReclaimThresholdPercent":5,"memoryReclaimThresholdPercent":94,"midUnallocatedPercent":34,"midCPUThresholdPercent":3}'
  report:
    time: '2026-03-02T11:59:36Z'
    node: {cpuMilli: 283, memoryBytes: 17182715760}
    system: {cpuMilli: 283, memoryBytes: 4628327974}
    pods:
    - {uid: uid-00001, namespace: default, name: mid-1, priority: koord-mid, qos: LS, usage: {cpuMilli: 0, memoryBytes: 12554387786}}
    hostApplications: []
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 600, kubernetes.io/batch-memory: 111473947096, kubernetes.io/mid-cpu: 960, kubernetes.io/mid-memory: 44961757181, headroom.io/non-be-cpu: 31000,
    headroom.io/non-be-memory: 132240462298}
  origin: {kubernetes.io/batch-cpu: 600, kubernetes.io/batch-memory: 111473947096}
  zones: null
  beCpuBudgetMilli: null
