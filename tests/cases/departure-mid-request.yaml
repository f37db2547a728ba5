snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: web}
      annotations: {node.alpha.kubernetes.io/ttl: '0'}
    status:
      capacity: {cpu: '128', memory: 1Ti, pods: '256'}
      allocatable: {cpu: '128', memory: 1048476Mi, pods: '256'}
  pods:
  - metadata: {namespace: shop, name: mid-1, uid: uid-00001, labels: {koordinator.sh/qosClass: LS}}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {kubernetes.io/mid-cpu: '3400', kubernetes.io/mid-memory: 48960Mi}, limits: {kubernetes.io/mid-cpu: '3400',
              kubernetes.io/mid-memory: 48960Mi}}}], priority: 7500}
    status: {phase: Running, qosClass: BestEffort}
  config:
    colocation-config: '{"enable":true,"cpuCalculatePolicy":"usage","memoryCalculatePolicy":"maxUsageRequest","memoryReclaimThresholdPercent":73}'
  report:
    time: '2026-03-02T11:59:43Z'
    node: {cpuMilli: 11757, memoryBytes: 51334647960}
    system: {cpuMilli: 9188, memoryBytes: 20939823220}
    pods:
    - {uid: uid-00001, namespace: shop, name: mid-1, priority: koord-mid, qos: LS, usage: {cpuMilli: 2569, memoryBytes: 30394824740}}
    hostApplications: []
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 65043, kubernetes.io/batch-memory: 730365384097, kubernetes.io/mid-cpu: 0, kubernetes.io/mid-memory: 0, headroom.io/non-be-cpu: 118812,
    headroom.io/non-be-memory: 1078571804556}
  origin: {kubernetes.io/batch-cpu: 65043, kubernetes.io/batch-memory: 730365384097}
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
      capacity: {cpu: '32', memory: 133801728Ki, pods: '256'}
      allocatable: {cpu: 31750m, memory: 133801728Ki, pods: '256'}
  pods:
  - metadata: {namespace: shop, name: mid-1, uid: uid-00001, labels: {koordinator.sh/qosClass: LS}}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {kubernetes.io/mid-cpu: '550', kubernetes.io/mid-memory: 4608Mi}, limits: {kubernetes.io/mid-cpu: '550',
              kubernetes.io/mid-memory: 4608Mi}}}], priority: 7500, initContainers: [{name: init, resources: {requests: {kubernetes.io/mid-cpu: '1800', kubernetes.io/mid-memory: 2880Mi},
            limits: {kubernetes.io/mid-cpu: '1800', kubernetes.io/mid-memory: 2880Mi}}}]}
    status: {phase: Running, qosClass: BestEffort}
  config:
    colocation-config: '{"enable":true,"cpuCalculatePolicy":"maxUsageRequest","memoryCalculatePolicy":"maxUsageRequest","cpuReclaimThresholdPercent":125}'
  report:
    time: '2026-03-02T11:59:01Z'
    node: {cpuMilli: 273, memoryBytes: 9955342116}
    system: {cpuMilli: 273, memoryBytes: 9955342116}
    pods: []
    hostApplications: []
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 37927, kubernetes.io/batch-memory: 74271249833, kubernetes.io/mid-cpu: 0, kubernetes.io/mid-memory: 0, headroom.io/non-be-cpu: 31727,
    headroom.io/non-be-memory: 127057627356}
  origin: {kubernetes.io/batch-cpu: 37927, kubernetes.io/batch-memory: 74271249833}
  zones: null
  beCpuBudgetMilli: null
