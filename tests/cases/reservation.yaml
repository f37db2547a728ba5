snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: db}
      annotations: {node.alpha.kubernetes.io/ttl: '0', node.koordinator.sh/reservation: '{"resources":{"memory":"15138Mi"}}'}
    status:
      capacity: {cpu: '16', memory: 128Gi, pods: '256'}
      allocatable: {cpu: 15500m, memory: 128Gi, pods: '256'}
  pods:
  - metadata: {namespace: default, name: lsr-1, uid: uid-00001}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 200m, memory: 8064Mi}, limits: {cpu: 200m, memory: 8064Mi}}}], priority: 0}
    status: {phase: Running, qosClass: Guaranteed}
  - metadata: {namespace: default, name: mid-2, uid: uid-00002}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 1150m, memory: 8128Mi}}}], priority: 7500}
    status: {phase: Running, qosClass: Burstable}
  config:
    colocation-config: '{"enable":true}'
  report:
    time: '2026-03-02T11:59:34Z'
    node: {cpuMilli: 1717, memoryBytes: 22009877662}
    system: {cpuMilli: 303, memoryBytes: 2518210332}
    pods:
    - {uid: uid-00002, namespace: default, name: mid-2, priority: koord-mid, qos: LS, usage: {cpuMilli: 1246, memoryBytes: 9057559708}}
    - {uid: uid-00001, namespace: default, name: lsr-1, priority: koord-prod, qos: LSR, usage: {cpuMilli: 168, memoryBytes: 10434107622}}
    hostApplications: []
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 7686, kubernetes.io/batch-memory: 53970308939, kubernetes.io/mid-cpu: 0, kubernetes.io/mid-memory: 0, headroom.io/non-be-cpu: 15500,
    headroom.io/non-be-memory: 121565609984}
  origin: {kubernetes.io/batch-cpu: 7686, kubernetes.io/batch-memory: 53970308939}
  zones: null
  beCpuBudgetMilli: null
---
snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: db}
      annotations: {node.alpha.kubernetes.io/ttl: '0', node.koordinator.sh/reservation: '{"resources":{"cpu":"1","memory":"5939Mi"}}'}
    status:
      capacity: {cpu: '16', memory: 66840064Ki, pods: '256'}
      allocatable: {cpu: '14', memory: 66840064Ki, pods: '256'}
  pods:
  - metadata: {namespace: default, name: ls-1, uid: uid-00001}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 1050m, memory: 2368Mi}}}], priority: 0}
    status: {phase: Running, qosClass: Burstable}
  - metadata: {namespace: default, name: ls-2, uid: uid-00002, labels: {koordinator.sh/qosClass: LS}}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 450m, memory: 4480Mi}}}], priority: 0}
    status: {phase: Running, qosClass: Burstable}
  config:
    colocation-config: '{"enable":true,"midCPUThresholdPercent":84}'
  report:
    time: '2026-03-02T11:59:47Z'
    node: {cpuMilli: 687, memoryBytes: 11006312903}
    system: {cpuMilli: 530, memoryBytes: 3937887931}
    pods:
    - {uid: uid-00001, namespace: default, name: ls-1, priority: koord-prod, qos: LS, usage: {cpuMilli: 0, memoryBytes: 2306264617}}
    - {uid: uid-00002, namespace: default, name: ls-2, priority: koord-prod, qos: LS, usage: {cpuMilli: 157, memoryBytes: 4762160355}}
    hostApplications: []
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 7443, kubernetes.io/batch-memory: 31192828763, kubernetes.io/mid-cpu: 0, kubernetes.io/mid-memory: 0, headroom.io/non-be-cpu: 14000,
    headroom.io/non-be-memory: 62216732672}
  origin: {kubernetes.io/batch-cpu: 7443, kubernetes.io/batch-memory: 31192828763}
  zones: null
  beCpuBudgetMilli: null
