snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: db}
      annotations: {node.alpha.kubernetes.io/ttl: '0'}
    status:
      capacity: {cpu: '64', memory: 256Gi, pods: '256'}
      allocatable: {cpu: 63750m, memory: 256Gi, pods: '256'}
  pods:
  - metadata: {namespace: default, name: lse-1, uid: uid-00001, labels: {koordinator.sh/qosClass: LSE}}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: '5', memory: 17024Mi}, limits: {cpu: '5', memory: 17024Mi}}}], priority: 9500}
    status: {phase: Unknown, qosClass: Guaranteed}
  - metadata: {namespace: shop, name: mid-2, uid: uid-00002}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 2450m, memory: 1920Mi}}}], priority: 7500}
    status: {phase: Unknown, qosClass: Burstable}
  config:
    colocation-config: '{"enable":true,"cpuCalculatePolicy":"maxUsageRequest","memoryCalculatePolicy":"request","cpuReclaimThresholdPercent":56,"memoryReclaimThresholdPercent":70}'
  report:
    time: '2026-03-02T11:59:29Z'
    node: {cpuMilli: 5676, memoryBytes: 20919146764}
    system: {cpuMilli: 2066, memoryBytes: 18488813089}
    pods:
    - {uid: uid-00002, namespace: shop, name: mid-2, priority: koord-mid, qos: LS, usage: {cpuMilli: 3610, memoryBytes: 2430333675}}
    hostApplications: []
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 25164, kubernetes.io/batch-memory: 172550311117, kubernetes.io/mid-cpu: 0, kubernetes.io/mid-memory: 0, headroom.io/non-be-cpu: 61934,
    headroom.io/non-be-memory: 256389093855}
  origin: {kubernetes.io/batch-cpu: 25164, kubernetes.io/batch-memory: 172550311117}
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
      capacity: {cpu: '96', memory: 768Gi, pods: '256'}
      allocatable: {cpu: '95', memory: 766Gi, pods: '256'}
  pods:
  - metadata: {namespace: default, name: lse-1, uid: uid-00001, labels: {koordinator.sh/qosClass: LSE}}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: '4', memory: 41792Mi}, limits: {cpu: '4', memory: 41792Mi}}}], priority: 9500}
    status: {phase: Unknown, qosClass: Guaranteed}
  - metadata: {namespace: default, name: lsr-2, uid: uid-00002}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 1850m, memory: 6208Mi}, limits: {cpu: 1850m, memory: 6208Mi}}}], priority: 0}
    status: {phase: Unknown, qosClass: Guaranteed}
  config:
    colocation-config: '{"enable":true,"midUnallocatedPercent":87}'
  report:
    time: '2026-03-02T11:59:58Z'
    node: {memoryBytes: 71868001900}
    system: {cpuMilli: 4239, memoryBytes: 24321859016}
    pods:
    - {uid: uid-00001, namespace: default, name: lse-1, priority: koord-prod, qos: LSE, usage: {cpuMilli: 3374, memoryBytes: 47546142884}}
    hostApplications: []
    prodReclaimable: {cpuMilli: 14906, memoryBytes: 53197192609}
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 47511, kubernetes.io/batch-memory: 457634356833, kubernetes.io/mid-cpu: 74742, kubernetes.io/mid-memory: 652482786019, headroom.io/non-be-cpu: 91761,
    headroom.io/non-be-memory: 800311861816}
  origin: {kubernetes.io/batch-cpu: 47511, kubernetes.io/batch-memory: 457634356833}
  zones: null
  beCpuBudgetMilli: null
