snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: db}
      annotations: {node.alpha.kubernetes.io/ttl: '0'}
    status:
      capacity: {cpu: '96', memory: 401174784Ki, pods: '256'}
      allocatable: {cpu: 95500m, memory: 400548096Ki, pods: '256'}
  pods:
  - metadata: {namespace: default, name: ls-1, uid: uid-00001}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 4600m, memory: 22592Mi}}}], priority: 0}
    status: {phase: Running, qosClass: Burstable, containerStatuses: [{name: main, ready: true, restartCount: 0, image: app, imageID: '', resources: {requests: {
              cpu: 13200m, memory: 43520Mi}}}]}
  config:
    colocation-config: '{"enable":true,"cpuCalculatePolicy":"Usage","memoryCalculatePolicy":"maxUsageRequest","cpuReclaimThresholdPercent":79}'
  report:
    time: '2026-03-02T11:59:14Z'
    node: {cpuMilli: 2451, memoryBytes: 3479379350}
    system: {cpuMilli: 2451, memoryBytes: 3479379350}
    pods: []
    hostApplications: []
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 60189, kubernetes.io/batch-memory: 217908529361, kubernetes.io/mid-cpu: 0, kubernetes.io/mid-memory: 0, headroom.io/non-be-cpu: 93549,
    headroom.io/non-be-memory: 407323599466}
  origin: {kubernetes.io/batch-cpu: 60189, kubernetes.io/batch-memory: 217908529361}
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
      capacity: {cpu: '48', memory: 401174784Ki, pods: '256'}
      allocatable: {cpu: 47900m, memory: 401174784Ki, pods: '256'}
  pods:
  - metadata: {namespace: default, name: ls-1, uid: uid-00001, labels: {koordinator.sh/qosClass: LS}}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 1950m, memory: 17792Mi}}}], priority: 0}
    status: {phase: Running, qosClass: Burstable, containerStatuses: [{name: main, ready: true, restartCount: 0, image: app, imageID: '', resources: {requests: {
              cpu: 5400m, memory: 22400Mi}}}]}
  config:
    colocation-config: '{"enable":true,"cpuCalculatePolicy":"maxUsageRequest","memoryCalculatePolicy":"maxUsageRequest","cpuReclaimThresholdPercent":54}'
  report:
    time: '2026-03-02T11:59:42Z'
    node: {cpuMilli: 1470, memoryBytes: 24398638861}
    system: {cpuMilli: 1470, memoryBytes: 24398638861}
    pods: []
    hostApplications: []
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 19050, kubernetes.io/batch-memory: 219135194970, kubernetes.io/mid-cpu: 0, kubernetes.io/mid-memory: 0, headroom.io/non-be-cpu: 46530,
    headroom.io/non-be-memory: 386404339955}
  origin: {kubernetes.io/batch-cpu: 19050, kubernetes.io/batch-memory: 219135194970}
  zones: null
  beCpuBudgetMilli: null
