snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: db}
      annotations: {node.alpha.kubernetes.io/ttl: '0'}
    status:
      capacity: {cpu: '16', memory: 64Gi, pods: '256'}
      allocatable: {cpu: 15500m, memory: 64Gi, pods: '256'}
  pods:
  - metadata: {namespace: shop, name: ls-1, uid: uid-00001}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 900m, memory: 4544Mi}}}], priority: 0}
    status: {phase: Running, qosClass: Burstable}
  config:
    colocation-config: '{"enable":true,"midReclaimMode":"static","midStaticCPUReservedPercent":6,"midStaticMemoryReservedPercent":13}'
    host-application-config: '{"applications":[{"name":"daemon-0","qos":"LS","cgroupPath":{"base":"CgroupRoot","parentDir":"host/","relativePath":"daemon-0"}}]}'
  report:
    time: '2026-03-02T11:59:24Z'
    node: {cpuMilli: 1271, memoryBytes: 9810384063}
    system: {cpuMilli: 954, memoryBytes: 3321152352}
    pods:
    - {uid: uid-00001, namespace: shop, name: ls-1, priority: koord-prod, qos: LS, usage: {cpuMilli: 0, memoryBytes: 4718236389}}
    hostApplications:
    - {name: daemon-0, qos: LS, usage: {cpuMilli: 317, memoryBytes: 1770995322}}
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 8329, kubernetes.io/batch-memory: 34857275816, kubernetes.io/mid-cpu: 960, kubernetes.io/mid-memory: 8933531975, headroom.io/non-be-cpu: 14729,
    headroom.io/non-be-memory: 63627329062}
  origin: {kubernetes.io/batch-cpu: 8329, kubernetes.io/batch-memory: 34857275816}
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
      capacity: {cpu: '48', memory: 195033Mi, pods: '256'}
      allocatable: {cpu: '48', memory: 195033Mi, pods: '256'}
  pods:
  - metadata: {namespace: default, name: ls-1, uid: uid-00001, labels: {koordinator.sh/qosClass: LS}}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 3200m, memory: 2944Mi}}}], priority: 0}
    status: {phase: Running, qosClass: Burstable}
  config:
    colocation-config: '{"enable":true,"midUnallocatedPercent":0}'
    host-application-config: '{"applications":[{"name":"daemon-0","qos":"LSR","cgroupPath":{"base":"CgroupRoot","parentDir":"host/","relativePath":"daemon-0"}}]}'
  report:
    time: '2026-03-02T11:59:18Z'
    node: {cpuMilli: 5715, memoryBytes: 11881710642}
    system: {cpuMilli: 3181, memoryBytes: 2706057210}
    pods:
    - {uid: uid-00001, namespace: default, name: ls-1, priority: koord-prod, qos: LS, usage: {cpuMilli: 241, memoryBytes: 2401850837}}
    hostApplications:
    - {name: daemon-0, qos: LSR, usage: {cpuMilli: 2293, memoryBytes: 6773802595}}
    prodReclaimable: {cpuMilli: 39565, memoryBytes: 182539524502}
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 23085, kubernetes.io/batch-memory: 121047789314, kubernetes.io/mid-cpu: 39565, kubernetes.io/mid-memory: 182539524502, headroom.io/non-be-cpu: 42526,
    headroom.io/non-be-memory: 195027063203}
  origin: {kubernetes.io/batch-cpu: 23085, kubernetes.io/batch-memory: 121047789314}
  zones: null
  beCpuBudgetMilli: null
