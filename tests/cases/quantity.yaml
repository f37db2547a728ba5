snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: web}
      annotations: {node.alpha.kubernetes.io/ttl: '0', node.koordinator.sh/reservation: ''}
    status:
      capacity: {cpu: '128', memory: 256Gi, pods: '256'}
      allocatable: {cpu: 127750m, memory: 254Gi, pods: '256'}
  pods:
  - metadata: {namespace: default, name: ls-1, uid: uid-00001}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 6600000u, memory: 1.1Gi}}}], priority: 0}
    status: {phase: Running, qosClass: Burstable}
  - metadata: {namespace: default, name: ls-2, uid: uid-00002}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: '+1', memory: 17.650G}}}], priority: 0}
    status: {phase: Running, qosClass: Burstable}
  config:
    colocation-config: '{"enable":true,"cpuCalculatePolicy":"usage","memoryCalculatePolicy":"request","memoryReclaimThresholdPercent":46}'
  report:
    time: '2026-03-02T11:59:13Z'
    node: {cpuMilli: 9998, memoryBytes: 3919583052}
    system: {cpuMilli: 9998, memoryBytes: 3919583052}
    pods: []
    hostApplications: []
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 59202, kubernetes.io/batch-memory: 105465237541, kubernetes.io/mid-cpu: 0, kubernetes.io/mid-memory: 0, headroom.io/non-be-cpu: 118002,
    headroom.io/non-be-memory: 270958323892}
  origin: {kubernetes.io/batch-cpu: 59202, kubernetes.io/batch-memory: 105465237541}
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
      capacity: {cpu: '128', memory: 1071501824Ki, pods: '256'}
      allocatable: {cpu: 127900m, memory: 1071399424Ki, pods: '256'}
  pods:
  - metadata: {namespace: shop, name: ls-1, uid: uid-00001}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: '+1', memory: 1.1Gi}}}], priority: 0}
    status: {phase: Running, qosClass: Burstable}
  - metadata: {namespace: default, name: ls-2, uid: uid-00002, labels: {koordinator.sh/qosClass: LS}}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 7200e-3, memory: '48385490944'}}}], priority: 0}
    status: {phase: Running, qosClass: Burstable}
  config:
    colocation-config: '{"enable":true,"midUnallocatedPercent":80,"midMemoryThresholdPercent":1}'
  report:
    time: '2026-03-02T11:59:58Z'
    node: {cpuMilli: 4369, memoryBytes: 62495519388}
    system: {cpuMilli: 4369, memoryBytes: 62495519388}
    pods: []
    hostApplications: []
    prodReclaimable: {cpuMilli: 6608, memoryBytes: 6956760510}
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 64231, kubernetes.io/batch-memory: 601129487717, kubernetes.io/mid-cpu: 98952, kubernetes.io/mid-memory: 10972178677, headroom.io/non-be-cpu: 123631,
    headroom.io/non-be-memory: 1034722348388}
  origin: {kubernetes.io/batch-cpu: 64231, kubernetes.io/batch-memory: 601129487717}
  zones: null
  beCpuBudgetMilli: null
