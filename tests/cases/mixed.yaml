snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: db, node.koordinator.sh/cpu-reclaim-ratio: '0.655', node.koordinator.sh/memory-reclaim-ratio: '7e-1'}
      annotations: {node.alpha.kubernetes.io/ttl: '0'}
    status:
      capacity: {cpu: '8', memory: 33300032Ki, pods: '256'}
      allocatable: {cpu: 7500m, memory: 33197632Ki, pods: '256'}
  pods:
  - metadata: {namespace: default, name: besteffort-1, uid: uid-00001}
    spec: {nodeName: n1, containers: [{name: main, resources: {}}], priority: 0}
    status: {phase: Running, qosClass: BestEffort}
  - metadata: {namespace: shop, name: ls-2, uid: uid-00002}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 200m, memory: 320Mi}}}], priority: 0, runtimeClassName: kata, overhead: {cpu: 250m,
        memory: 160Mi}, resources: {requests: {memory: 8129Mi}}}
    status: {phase: Running, qosClass: Burstable}
  config:
    colocation-config: '{"enable":true,"batchCPUThresholdPercent":105,"batchMemoryThresholdPercent":57,"midReclaimMode":"static","midStaticCPUReservedPercent":36,"midStaticMemoryReservedPercent":28}'
  report:
    time: '2026-03-02T11:59:18Z'
    node: {cpuMilli: 138, memoryBytes: 3251413551}
    system: {cpuMilli: 121, memoryBytes: 2274361228}
    pods:
    - {uid: uid-00001, namespace: default, name: besteffort-1, priority: koord-batch, qos: BE, usage: {cpuMilli: 17, memoryBytes: 825101819}}
    - {uid: uid-00002, namespace: shop, name: ls-2, priority: koord-prod, qos: LS, usage: {cpuMilli: 0, memoryBytes: 151950504}}
    hostApplications: []
    prodReclaimable: {cpuMilli: 7799, memoryBytes: 29405486606}
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 4700, kubernetes.io/batch-memory: 19436562677, kubernetes.io/mid-cpu: 2880, kubernetes.io/mid-memory: 9547785175, headroom.io/non-be-cpu: 7500,
    headroom.io/non-be-memory: 31824871540}
  origin: {kubernetes.io/batch-cpu: 4700, kubernetes.io/batch-memory: 19436562677}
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
      capacity: {cpu: '4', memory: 32Gi, pods: '256'}
      allocatable: {cpu: 3900m, memory: 32156Mi, pods: '256'}
  pods:
  - metadata: {namespace: default, name: besteffort-1, uid: uid-00001}
    spec: {nodeName: n1, containers: [{name: main, resources: {}}], priority: 0}
    status: {phase: Running, qosClass: BestEffort}
  - metadata: {namespace: shop, name: ls-2, uid: uid-00002}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 50m, memory: 1280Mi}}}], priority: 0}
    status: {phase: Failed, qosClass: Burstable}
  config:
    colocation-config: '{"enable":true,"midCPUThresholdPercent":100,"cpuReclaimThresholdPercent":41,"midUnallocatedPercent":99,"nodeConfigs":[{"name":"group-0","nodeSelector":{"matchLabels":{"pool":"web"}},"midUnallocatedPercent":58}],"midReclaimMode":"static","midStaticCPUReservedPercent":29,"midStaticMemoryReservedPercent":3}'
  report:
    time: '2026-03-02T11:59:21Z'
    node: {cpuMilli: 406, memoryBytes: 7779466842}
    system: {cpuMilli: 93, memoryBytes: 1493779274}
    pods:
    - {uid: uid-00001, namespace: default, name: besteffort-1, priority: koord-batch, qos: BE, usage: {cpuMilli: 13, memoryBytes: 2863135504}}
    - {uid: uid-00003, namespace: default, name: gone-3, priority: koord-prod, qos: LS, usage: {cpuMilli: 50, memoryBytes: 1744830464}}
    - {uid: uid-00004, namespace: other, name: besteffort-1, priority: koord-prod, qos: LS, usage: {cpuMilli: 250, memoryBytes: 1677721600}}
    hostApplications: []
    prodReclaimable: {cpuMilli: 10}
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 1240, kubernetes.io/batch-memory: 17417498602, kubernetes.io/mid-cpu: 1160, kubernetes.io/mid-memory: 1030792151, headroom.io/non-be-cpu: 3900,
    headroom.io/non-be-memory: 32865959094}
  origin: {kubernetes.io/batch-cpu: 1240, kubernetes.io/batch-memory: 17417498602}
  zones: null
  beCpuBudgetMilli: null
