snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: db}
      annotations: {node.alpha.kubernetes.io/ttl: '0'}
    status:
      capacity: {cpu: '104', memory: 869191232Ki, pods: '256'}
      allocatable: {cpu: '104', memory: 864996928Ki, pods: '256'}
  pods:
  - metadata: {namespace: default, name: lsr-1, uid: uid-00001, labels: {koordinator.sh/qosClass: LSR}}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 3350m, memory: 53184Mi}, limits: {cpu: 3350m, memory: 53184Mi}}}], priority: 0}
    status: {phase: Running, qosClass: Guaranteed}
  - metadata: {namespace: default, name: mid-2, uid: uid-00002}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 7500m, memory: 60480Mi}}}], priority: 7500}
    status: {phase: Running, qosClass: Burstable}
  config:
    colocation-config: '{"enable":true}'
  report:
    time: '2026-03-02T11:59:40Z'
    node: {cpuMilli: 15011, memoryBytes: 63446666227}
    system: {cpuMilli: 1476, memoryBytes: 1569393450}
    pods:
    - {uid: uid-00002, namespace: default, name: mid-2, priority: koord-mid, qos: LS, usage: {cpuMilli: 10343, memoryBytes: 28677429642}}
    - {uid: uid-00001, namespace: default, name: lsr-1, priority: koord-prod, qos: LSR, usage: {cpuMilli: 3192, memoryBytes: 33199843135}}
    hostApplications: []
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 47389, kubernetes.io/batch-memory: 512361443947, kubernetes.io/mid-cpu: 0, kubernetes.io/mid-memory: 0, headroom.io/non-be-cpu: 102524,
    headroom.io/non-be-memory: 885756854272}
  origin: {kubernetes.io/batch-cpu: 47389, kubernetes.io/batch-memory: 512361443947}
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
      capacity: {cpu: '96', memory: 194808Mi, pods: '256'}
      allocatable: {cpu: 95500m, memory: 194196Mi, pods: '256'}
  pods:
  - metadata: {namespace: default, name: lsr-1, uid: uid-00001, labels: {koordinator.sh/qosClass: LSR}}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 850m, memory: 4160Mi}, limits: {cpu: 850m, memory: 4160Mi}}}], priority: 0}
    status: {phase: Running, qosClass: Guaranteed}
  - metadata: {namespace: shop, name: batch-2, uid: uid-00002, labels: {koordinator.sh/qosClass: BE}}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {kubernetes.io/batch-cpu: '3250', kubernetes.io/batch-memory: 5Gi}, limits: {kubernetes.io/batch-cpu: '3250',
              kubernetes.io/batch-memory: 5Gi}}}], priority: 5500}
    status: {phase: Running, qosClass: BestEffort}
  config:
    colocation-config: '{"enable":true,"batchCPUThresholdPercent":18,"batchMemoryThresholdPercent":21}'
  report:
    time: '2026-03-02T11:59:08Z'
    node: {cpuMilli: 3599, memoryBytes: 19575906256}
    system: {cpuMilli: 1133, memoryBytes: 14455486347}
    pods:
    - {uid: uid-00002, namespace: shop, name: batch-2, priority: koord-batch, qos: BE, usage: {cpuMilli: 2020, memoryBytes: 1966863780}}
    - {uid: uid-00001, namespace: default, name: lsr-1, priority: koord-prod, qos: LSR, usage: {cpuMilli: 446, memoryBytes: 3153556129}}
    hostApplications: []
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 17280, kubernetes.io/batch-memory: 42896908615, kubernetes.io/mid-cpu: 0, kubernetes.io/mid-memory: 0, headroom.io/non-be-cpu: 94867,
    headroom.io/non-be-memory: 189815507061}
  origin: {kubernetes.io/batch-cpu: 17280, kubernetes.io/batch-memory: 42896908615}
  zones: null
  beCpuBudgetMilli: null
