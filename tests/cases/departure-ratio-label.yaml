snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: db, node.koordinator.sh/mid-static-cpu-reserved-ratio: '65'}
      annotations: {node.alpha.kubernetes.io/ttl: '0'}
    status:
      capacity: {cpu: '96', memory: 390141Mi, pods: '256'}
      allocatable: {cpu: 95750m, memory: 388093Mi, pods: '256'}
  pods:
  - metadata: {namespace: shop, name: ls-1, uid: uid-00001}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 4500m, memory: 11968Mi}}}], priority: 0}
    status: {phase: Running, qosClass: Burstable}
  config:
    colocation-config: '{"enable":true,"midReclaimMode":"static","midStaticCPUReservedPercent":10}'
  report:
    time: '2026-03-02T11:59:34Z'
    node: {cpuMilli: 6492, memoryBytes: 19018321713}
    system: {cpuMilli: 6492, memoryBytes: 3558101315}
    pods:
    - {uid: uid-00001, namespace: shop, name: ls-1, priority: koord-prod, qos: LS, usage: {cpuMilli: 0, memoryBytes: 15460220398}}
    hostApplications: []
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 51108, kubernetes.io/batch-memory: 246891796278, kubernetes.io/mid-cpu: 9600, kubernetes.io/mid-memory: 0, headroom.io/non-be-cpu: 89508,
    headroom.io/non-be-memory: 405534387901}
  origin: {kubernetes.io/batch-cpu: 51108, kubernetes.io/batch-memory: 246891796278}
  zones: null
  beCpuBudgetMilli: null
---
snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: web, node.koordinator.sh/mid-static-cpu-reserved-ratio: '65'}
      annotations: {node.alpha.kubernetes.io/ttl: '0'}
    status:
      capacity: {cpu: '16', memory: 66702464Ki, pods: '256'}
      allocatable: {cpu: '16', memory: 66075776Ki, pods: '256'}
  pods:
  - metadata: {namespace: shop, name: ls-1, uid: uid-00001, labels: {koordinator.sh/qosClass: LS}}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 550m, memory: 3456Mi}}}], priority: 0}
    status: {phase: Running, qosClass: Burstable}
  config:
    colocation-config: '{"enable":true,"midReclaimMode":"static","midStaticCPUReservedPercent":10}'
  report:
    time: '2026-03-02T11:59:41Z'
    node: {cpuMilli: 771, memoryBytes: 6440602356}
    system: {cpuMilli: 733, memoryBytes: 2526720061}
    pods:
    - {uid: uid-00001, namespace: shop, name: ls-1, priority: koord-prod, qos: LS, usage: {cpuMilli: 38, memoryBytes: 3913882295}}
    hostApplications: []
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 8829, kubernetes.io/batch-memory: 37956557683, kubernetes.io/mid-cpu: 1600, kubernetes.io/mid-memory: 0, headroom.io/non-be-cpu: 15267,
    headroom.io/non-be-memory: 65776603075}
  origin: {kubernetes.io/batch-cpu: 8829, kubernetes.io/batch-memory: 37956557683}
  zones: null
  beCpuBudgetMilli: null
