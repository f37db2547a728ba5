snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: web}
      annotations: {node.alpha.kubernetes.io/ttl: '0'}
    status:
      capacity: {cpu: '4', memory: 8Gi, pods: '256', hugepages-2Mi: 2Gi}
      allocatable: {cpu: 3750m, memory: 6044Mi, pods: '256', hugepages-2Mi: 2Gi}
  pods:
  - metadata: {namespace: default, name: ls-1, uid: uid-00001}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 150m, memory: 128Mi}}}], priority: 0}
    status: {phase: Running, qosClass: Burstable}
  - metadata: {namespace: default, name: ls-2, uid: uid-00002}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 250m, memory: 192Mi}}}], priority: 0}
    status: {phase: Running, qosClass: Burstable}
  config:
    colocation-config: '{"enable":true,"cpuCalculatePolicy":"request","memoryCalculatePolicy":"request","cpuReclaimThresholdPercent":67,"memoryReclaimThresholdPercent":101,"midUnallocatedPercent":69}'
  report:
    time: '2026-03-02T11:59:15Z'
    node: {cpuMilli: 306, memoryBytes: 3080653883}
    system: {cpuMilli: 107, memoryBytes: 2703907775}
    pods:
    - {uid: uid-00002, namespace: default, name: ls-2, priority: koord-prod, qos: LS, usage: {cpuMilli: 199, memoryBytes: 254855364}}
    - {uid: uid-00001, namespace: default, name: ls-1, priority: koord-prod, qos: LS, usage: {cpuMilli: 0, memoryBytes: 121890744}}
    hostApplications: []
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 2231, kubernetes.io/batch-memory: 6087948369, kubernetes.io/mid-cpu: 2311, kubernetes.io/mid-memory: 3829832922, headroom.io/non-be-cpu: 3750,
    headroom.io/non-be-memory: 5886026817}
  origin: {kubernetes.io/batch-cpu: 2231, kubernetes.io/batch-memory: 6087948369}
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
      capacity: {cpu: '8', memory: 33416032Ki, pods: '256', hugepages-1Gi: 5Gi}
      allocatable: {cpu: 7900m, memory: 28173152Ki, pods: '256', hugepages-1Gi: 5Gi}
  pods:
  - metadata: {namespace: default, name: batch-1, uid: uid-00001, labels: {koordinator.sh/qosClass: BE}}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {kubernetes.io/batch-cpu: '50', kubernetes.io/batch-memory: 1984Mi}, limits: {kubernetes.io/batch-cpu: '50',
              kubernetes.io/batch-memory: 1984Mi}}}], priority: 5500}
    status: {phase: Running, qosClass: BestEffort}
  - metadata: {namespace: shop, name: lsr-2, uid: uid-00002}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 50m, memory: 192Mi, hugepages-1Gi: 1Gi}, limits: {cpu: 50m, memory: 192Mi, hugepages-1Gi: 1Gi}}}],
      priority: 0}
    status: {phase: Running, qosClass: Guaranteed}
  config:
    colocation-config: '{"enable":true}'
  report:
    time: '2026-03-02T11:59:51Z'
    node: {cpuMilli: 64, memoryBytes: 7898544230}
    system: {cpuMilli: 6, memoryBytes: 6238194766}
    pods:
    - {uid: uid-00001, namespace: default, name: batch-1, priority: koord-batch, qos: BE, usage: {cpuMilli: 53, memoryBytes: 1429553330}}
    - {uid: uid-00002, namespace: shop, name: lsr-2, priority: koord-prod, qos: LSR, usage: {cpuMilli: 5, memoryBytes: 230796134}}
    hostApplications: []
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 4695, kubernetes.io/batch-memory: 15772720000, kubernetes.io/mid-cpu: 0, kubernetes.io/mid-memory: 0, headroom.io/non-be-cpu: 7900,
    headroom.io/non-be-memory: 27979822002}
  origin: {kubernetes.io/batch-cpu: 4695, kubernetes.io/batch-memory: 15772720000}
  zones: null
  beCpuBudgetMilli: null
