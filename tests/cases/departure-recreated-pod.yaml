snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: web}
      annotations: {node.alpha.kubernetes.io/ttl: '0'}
    status:
      capacity: {cpu: '96', memory: 192Gi, pods: '256'}
      allocatable: {cpu: '96', memory: 192Gi, pods: '256'}
  pods:
  - metadata: {namespace: default, name: lsr-1, uid: uid-00001}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 2900m, memory: 1216Mi}, limits: {cpu: 2900m, memory: 1216Mi}}}], priority: 0}
    status: {phase: Running, qosClass: Guaranteed}
  config:
    colocation-config: '{"enable":true}'
  report:
    time: '2026-03-02T11:59:14Z'
    node: {cpuMilli: 8248, memoryBytes: 17198979502}
    system: {cpuMilli: 5898, memoryBytes: 15991019950}
    pods:
    - {uid: uid-00002, namespace: default, name: lsr-1, priority: koord-prod, qos: LS, usage: {cpuMilli: 2350, memoryBytes: 1207959552}}
    hostApplications: []
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 46452, kubernetes.io/batch-memory: 115528931718, kubernetes.io/mid-cpu: 0, kubernetes.io/mid-memory: 0, headroom.io/non-be-cpu: 90102,
    headroom.io/non-be-memory: 190167410258}
  origin: {kubernetes.io/batch-cpu: 46452, kubernetes.io/batch-memory: 115528931718}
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
      capacity: {cpu: '96', memory: 802647168Ki, pods: '256'}
      allocatable: {cpu: '94', memory: 800550016Ki, pods: '256'}
  pods:
  - metadata: {namespace: shop, name: ls-1, uid: uid-00001}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 3300m, memory: 58496Mi}}}], priority: 0}
    status: {phase: Running, qosClass: Burstable}
  - metadata: {namespace: shop, name: lsr-3, uid: uid-00003, labels: {koordinator.sh/qosClass: LSR}}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 4250m, memory: 21120Mi}, limits: {cpu: 4250m, memory: 21120Mi}}}], priority: 0}
    status: {phase: Running, qosClass: Guaranteed}
  config:
    colocation-config: '{"enable":true,"cpuCalculatePolicy":"request","memoryCalculatePolicy":"maxUsageRequest","cpuReclaimThresholdPercent":88,"memoryReclaimThresholdPercent":72}'
  report:
    time: '2026-03-02T11:59:13Z'
    node: {cpuMilli: 9244, memoryBytes: 119729947931}
    system: {cpuMilli: 2894, memoryBytes: 47051048219}
    pods:
    - {uid: uid-00004, namespace: shop, name: lsr-3, priority: koord-prod, qos: LSR, usage: {cpuMilli: 3750, memoryBytes: 52546240512}}
    - {uid: uid-00002, namespace: shop, name: ls-1, priority: koord-prod, qos: LS, usage: {cpuMilli: 2600, memoryBytes: 20132659200}}
    hostApplications: []
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 67686, kubernetes.io/batch-memory: 388562329277, kubernetes.io/mid-cpu: 0, kubernetes.io/mid-memory: 0, headroom.io/non-be-cpu: 93106,
    headroom.io/non-be-memory: 774859651813}
  origin: {kubernetes.io/batch-cpu: 67686, kubernetes.io/batch-memory: 388562329277}
  zones: null
  beCpuBudgetMilli: null
