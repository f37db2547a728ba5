snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: db}
      annotations: {node.alpha.kubernetes.io/ttl: '0', node.koordinator.sh/colocation-strategy: '{"memoryCalculatePolicy":"request","memoryReclaimThresholdPercent":84,"batchCPUThresholdPercent":46}'}
    status:
      capacity: {cpu: '128', memory: 265427456Ki, pods: '256'}
      allocatable: {cpu: '128', memory: 265325056Ki, pods: '256'}
  pods:
  - metadata: {namespace: default, name: batch-1, uid: uid-00001, labels: {koordinator.sh/qosClass: BE}}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {kubernetes.io/batch-cpu: '2450', kubernetes.io/batch-memory: 2368Mi}, limits: {kubernetes.io/batch-cpu: '2450',
              kubernetes.io/batch-memory: 2368Mi}}}], priority: 5500}
    status: {phase: Running, qosClass: BestEffort}
  - metadata: {namespace: default, name: besteffort-2, uid: uid-00002}
    spec: {nodeName: n1, containers: [{name: main, resources: {}}], priority: 0}
    status: {phase: Running, qosClass: BestEffort}
  config:
    colocation-config: '{"enable":true}'
  report:
    time: '2026-03-02T11:59:05Z'
    node: {cpuMilli: 4383, memoryBytes: 26152908604}
    system: {cpuMilli: 403, memoryBytes: 20383786388}
    pods:
    - {uid: uid-00002, namespace: default, name: besteffort-2, priority: koord-batch, qos: BE, usage: {cpuMilli: 1126, memoryBytes: 3984054111}}
    - {uid: uid-00001, namespace: default, name: batch-1, priority: koord-batch, qos: BE, usage: {cpuMilli: 2854, memoryBytes: 1785068105}}
    hostApplications: []
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 58880, kubernetes.io/batch-memory: 228205222953, kubernetes.io/mid-cpu: 0, kubernetes.io/mid-memory: 0, headroom.io/non-be-cpu: 127597,
    headroom.io/non-be-memory: 251413928556}
  origin: {kubernetes.io/batch-cpu: 58880, kubernetes.io/batch-memory: 228205222953}
  zones: null
  beCpuBudgetMilli: null
---
snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: db, node.koordinator.sh/cpu-reclaim-ratio: '0', node.koordinator.sh/memory-reclaim-ratio: '0.48'}
      annotations: {node.alpha.kubernetes.io/ttl: '0', node.koordinator.sh/colocation-strategy: ''}
    status:
      capacity: {cpu: '8', memory: 66944064Ki, pods: '256'}
      allocatable: {cpu: 7500m, memory: 66841664Ki, pods: '256'}
  pods:
  - metadata: {namespace: default, name: lsr-1, uid: uid-00001}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 400m, memory: 832Mi}, limits: {cpu: 400m, memory: 832Mi}}}], priority: 0}
    status: {phase: Running, qosClass: Guaranteed}
  - metadata: {namespace: shop, name: ls-2, uid: uid-00002, labels: {koordinator.sh/qosClass: LS}}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 250m, memory: 1344Mi}}}], priority: 0}
    status: {phase: Running, qosClass: Burstable}
  config:
    colocation-config: '{"enable":true,"batchCPUThresholdPercent":29,"nodeConfigs":[{"name":"group-0","midCPUThresholdPercent":78,"memoryCalculatePolicy":"usage"}],"metricAggregatePolicy":{"durations":["5m","1h30m"]},"resourceDiffThreshold":0.05}'
  report:
    time: '2026-03-02T11:59:55Z'
    node: {cpuMilli: 492, memoryBytes: 1706216589}
    system: {cpuMilli: 296, memoryBytes: 928833334}
    pods:
    - {uid: uid-00002, namespace: shop, name: ls-2, priority: koord-prod, qos: LS, usage: {cpuMilli: 196, memoryBytes: 570346757}}
    - {uid: uid-00001, namespace: default, name: lsr-1, priority: koord-prod, qos: LSR, usage: {cpuMilli: 0, memoryBytes: 207036498}}
    hostApplications: []
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 0, kubernetes.io/batch-memory: 31198129749, kubernetes.io/mid-cpu: 0, kubernetes.io/mid-memory: 0, headroom.io/non-be-cpu: 7500,
    headroom.io/non-be-memory: 67621888202}
  origin: {kubernetes.io/batch-cpu: 0, kubernetes.io/batch-memory: 31198129749}
  zones: null
  beCpuBudgetMilli: null
