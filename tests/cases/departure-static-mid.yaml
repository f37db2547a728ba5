snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: web}
      annotations: {node.alpha.kubernetes.io/ttl: '0'}
    status:
      capacity: {cpu: '16', memory: 66694464Ki, pods: '256', hugepages-1Gi: 31Gi}
      allocatable: {cpu: 15900m, memory: 34188608Ki, pods: '256', hugepages-1Gi: 31Gi}
  pods:
  - metadata: {namespace: shop, name: ls-1, uid: uid-00001}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 650m, memory: 2304Mi}}}], priority: 0}
    status: {phase: Running, qosClass: Burstable}
  config:
    colocation-config: '{"enable":true,"midReclaimMode":"static","midStaticMemoryReservedPercent":120,"midStaticCPUReservedPercent":20}'
  report:
    time: '2026-03-02T11:59:26Z'
    node: {cpuMilli: 1273, memoryBytes: 39944135075}
    system: {cpuMilli: 1066, memoryBytes: 37475286153}
    pods:
    - {uid: uid-00001, namespace: shop, name: ls-1, priority: koord-prod, qos: LS, usage: {cpuMilli: 207, memoryBytes: 2468848922}}
    hostApplications: []
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 8327, kubernetes.io/batch-memory: 4447700164, kubernetes.io/mid-cpu: 3200, kubernetes.io/mid-memory: 35009134592, headroom.io/non-be-cpu: 14934,
    headroom.io/non-be-memory: 30819844983}
  origin: {kubernetes.io/batch-cpu: 8327, kubernetes.io/batch-memory: 4447700164}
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
      capacity: {cpu: '8', memory: 33364032Ki, pods: '256', hugepages-2Mi: 18Gi}
      allocatable: {cpu: 7900m, memory: 13862976Ki, pods: '256', hugepages-2Mi: 18Gi}
  pods:
  - metadata: {namespace: shop, name: batch-1, uid: uid-00001, labels: {koordinator.sh/qosClass: BE}}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {kubernetes.io/batch-cpu: '250', kubernetes.io/batch-memory: 384Mi}, limits: {kubernetes.io/batch-cpu: '250',
              kubernetes.io/batch-memory: 384Mi}}}], priority: 5500}
    status: {phase: Running, qosClass: BestEffort}
  - metadata: {namespace: default, name: ls-2, uid: uid-00002}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 150m, memory: 1856Mi}}}], priority: 0}
    status: {phase: Running, qosClass: Burstable}
  config:
    colocation-config: '{"enable":true,"midReclaimMode":"static","midStaticMemoryReservedPercent":100,"midStaticCPUReservedPercent":20}'
  report:
    time: '2026-03-02T11:59:59Z'
    node: {cpuMilli: 420, memoryBytes: 21980628926}
    system: {cpuMilli: 326, memoryBytes: 19508952267}
    pods:
    - {uid: uid-00001, namespace: shop, name: batch-1, priority: koord-batch, qos: BE, usage: {cpuMilli: 85, memoryBytes: 192449266}}
    - {uid: uid-00002, namespace: default, name: ls-2, priority: koord-prod, qos: LS, usage: {cpuMilli: 9, memoryBytes: 2279227393}}
    hostApplications: []
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 4465, kubernetes.io/batch-memory: 0, kubernetes.io/mid-cpu: 1600, kubernetes.io/mid-memory: 14195687424, headroom.io/non-be-cpu: 7674,
    headroom.io/non-be-memory: 14195687424}
  origin: {kubernetes.io/batch-cpu: 4465, kubernetes.io/batch-memory: 0}
  zones: null
  beCpuBudgetMilli: null
