snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: db}
      annotations: {node.alpha.kubernetes.io/ttl: '0', node.koordinator.sh/raw-allocatable: '{"cpu":"13500m","memory":"28827328Ki"}', node.koordinator.sh/resource-amplification-ratio: '{"cpu":1.5,"memory":1.25}'}
    status:
      capacity: {cpu: '16', memory: 32944832Ki, pods: '256'}
      allocatable: {cpu: '24', memory: 41181040Ki, pods: '256'}
  pods:
  - metadata: {namespace: default, name: batch-1, uid: uid-00001, labels: {koordinator.sh/qosClass: BE}}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {kubernetes.io/batch-cpu: '1000', kubernetes.io/batch-memory: 1344Mi}, limits: {kubernetes.io/batch-cpu: '1000',
              kubernetes.io/batch-memory: 1344Mi}}}], priority: 5500}
    status: {phase: Running, qosClass: BestEffort}
  - metadata: {namespace: default, name: batch-2, uid: uid-00002, labels: {koordinator.sh/qosClass: BE}}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {kubernetes.io/batch-cpu: '1050', kubernetes.io/batch-memory: 2Gi}, limits: {kubernetes.io/batch-cpu: '1050',
              kubernetes.io/batch-memory: 2Gi}}}], priority: 5500}
    status: {phase: Running, qosClass: BestEffort}
  config:
    colocation-config: '{"enable":false}'
    resource-threshold-config: '{"clusterStrategy":{"cpuSuppressMinPercent":0,"enable":true}}'
  report:
    time: '2026-03-02T11:59:48Z'
    node: {cpuMilli: 1625, memoryBytes: 1856270102}
    system: {cpuMilli: 0, memoryBytes: 487181543}
    pods:
    - {uid: uid-00002, namespace: default, name: batch-2, priority: koord-batch, qos: BE, usage: {cpuMilli: 625, memoryBytes: 644908513}}
    - {uid: uid-00001, namespace: default, name: batch-1, priority: koord-batch, qos: BE, usage: {cpuMilli: 1000, memoryBytes: 724180046}}
    hostApplications: []
expect: {state: disabled, resources: null, origin: null, zones: null, beCpuBudgetMilli: 7900}
---
snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: db}
      annotations: {node.alpha.kubernetes.io/ttl: '0', node.koordinator.sh/raw-allocatable: '{"cpu":"90500m","memory":"378241984Ki"}', node.koordinator.sh/resource-amplification-ratio: '{"cpu":1.5}'}
    status:
      capacity: {cpu: '104', memory: 432276416Ki, pods: '256'}
      allocatable: {cpu: '156', memory: 378241984Ki, pods: '256'}
  pods:
  - metadata: {namespace: shop, name: ls-1, uid: uid-00001}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 6850m, memory: 25920Mi}}}], priority: 0}
    status: {phase: Running, qosClass: Burstable}
  - metadata: {namespace: shop, name: ls-2, uid: uid-00002}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 2750m, memory: 17536Mi}}}], priority: 0}
    status: {phase: Running, qosClass: Burstable}
  config:
    colocation-config: '{"enable":true,"midReclaimMode":"static","midStaticCPUReservedPercent":14,"midStaticMemoryReservedPercent":8,"midMemoryThresholdPercent":69}'
  report:
    time: '2026-03-02T11:59:03Z'
    node: {cpuMilli: 8610, memoryBytes: 30750168644}
    system: {cpuMilli: 4835, memoryBytes: 1811242637}
    pods:
    - {uid: uid-00002, namespace: shop, name: ls-2, priority: koord-prod, qos: LS, usage: {cpuMilli: 0, memoryBytes: 8505664942}}
    - {uid: uid-00001, namespace: shop, name: ls-1, priority: koord-prod, qos: LS, usage: {cpuMilli: 3775, memoryBytes: 20433261065}}
    hostApplications: []
    prodReclaimable: {cpuMilli: 84208, memoryBytes: 391436330475}
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 45125, kubernetes.io/batch-memory: 203452998115, kubernetes.io/mid-cpu: 14560, kubernetes.io/mid-memory: 35412083998, headroom.io/non-be-cpu: 90500,
    headroom.io/non-be-memory: 387319791616}
  origin: {kubernetes.io/batch-cpu: 45125, kubernetes.io/batch-memory: 203452998115}
  zones: null
  beCpuBudgetMilli: null
