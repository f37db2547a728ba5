snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: web}
      annotations: {node.alpha.kubernetes.io/ttl: '0', node.koordinator.sh/reservation: '{"resources":{"cpu":"1"},"reservedCPUs":"3-1","applyPolicy":"ReservedCPUsOnly"}'}
    status:
      capacity: {cpu: '128', memory: 535424512Ki, pods: '256'}
      allocatable: {cpu: 127750m, memory: 535424512Ki, pods: '256'}
  pods:
  - metadata: {namespace: shop, name: ls-1, uid: uid-00001}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: '9', memory: 12224Mi}}}], priority: 0}
    status: {phase: Running, qosClass: Burstable}
  - metadata: {namespace: default, name: mid-2, uid: uid-00002}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 8400m, memory: 30272Mi}}}], priority: 7500}
    status: {phase: Running, qosClass: Burstable}
  config:
    colocation-config: '{"enable":true}'
    host-application-config: '{"applications":[{"name":"daemon-0","priority":"koord-batch","qos":"BE","cgroupPath":{"base":"KubepodsBesteffort","parentDir":"host/","relativePath":"daemon-0"}}]}'
  report:
    time: '2026-03-02T11:59:08Z'
    node: {cpuMilli: 8823, memoryBytes: 72391975300}
    system: {cpuMilli: 4871, memoryBytes: 4355236030}
    pods:
    - {uid: uid-00002, namespace: default, name: mid-2, priority: koord-mid, qos: LS, usage: {cpuMilli: 0, memoryBytes: 29923609289}}
    - {uid: uid-00001, namespace: shop, name: ls-1, priority: koord-prod, qos: LS, usage: {cpuMilli: 0, memoryBytes: 12160427354}}
    hostApplications:
    - {name: daemon-0, priority: koord-batch, qos: BE, usage: {cpuMilli: 3952, memoryBytes: 25952702627}}
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 71929, kubernetes.io/batch-memory: 309939282515, kubernetes.io/mid-cpu: 0, kubernetes.io/mid-memory: 0, headroom.io/non-be-cpu: 123129,
    headroom.io/non-be-memory: 543919464258}
  origin: {kubernetes.io/batch-cpu: 71929, kubernetes.io/batch-memory: 309939282515}
  zones: null
  beCpuBudgetMilli: null
---
snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: db}
      annotations: {node.alpha.kubernetes.io/ttl: '0', node.koordinator.sh/reservation: '{"resources":{"cpu":2,"memory":"59760Mi"},"reservedCPUs":"1,1,0-1"}'}
    status:
      capacity: {cpu: '128', memory: 520188Mi, pods: '256'}
      allocatable: {cpu: '128', memory: 519576Mi, pods: '256'}
  pods:
  - metadata: {namespace: default, name: ls-1, uid: uid-00001}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 4550m, memory: 17472Mi}}}], priority: 0}
    status: {phase: Running, qosClass: Burstable}
  - metadata: {namespace: shop, name: ls-2, uid: uid-00002}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 6400m, memory: 5376Mi}}}], priority: 0}
    status: {phase: Running, qosClass: Burstable}
  config:
    colocation-config: '{"enable":true,"midUnallocatedPercent":56,"midCPUThresholdPercent":24}'
    host-application-config: '{"applications":[{"name":"daemon-0","priority":"koord-batch","qos":"BE","cgroupPath":{"base":"CgroupRoot","parentDir":"host/","relativePath":"daemon-0"}}]}'
  report:
    time: '2026-03-02T11:59:11Z'
    node: {cpuMilli: 18265, memoryBytes: 50757421847}
    system: {cpuMilli: 7647, memoryBytes: 14373735489}
    pods:
    - {uid: uid-00002, namespace: shop, name: ls-2, priority: koord-prod, qos: LS, usage: {cpuMilli: 8891, memoryBytes: 4975489919}}
    - {uid: uid-00001, namespace: default, name: ls-1, priority: koord-prod, qos: LS, usage: {cpuMilli: 518, memoryBytes: 10755589560}}
    hostApplications:
    - {name: daemon-0, priority: koord-batch, qos: BE, usage: {cpuMilli: 1209, memoryBytes: 20652606879}}
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 59744, kubernetes.io/batch-memory: 276152842749, kubernetes.io/mid-cpu: 30720, kubernetes.io/mid-memory: 256948096204, headroom.io/non-be-cpu: 119144,
    headroom.io/non-be-memory: 462141143649}
  origin: {kubernetes.io/batch-cpu: 59744, kubernetes.io/batch-memory: 276152842749}
  zones: null
  beCpuBudgetMilli: null
