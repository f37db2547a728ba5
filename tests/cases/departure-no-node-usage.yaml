snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: db}
      annotations: {node.alpha.kubernetes.io/ttl: '0'}
    status:
      capacity: {cpu: '104', memory: 435084416Ki, pods: '256'}
      allocatable: {cpu: '103', memory: 435084416Ki, pods: '256'}
  pods:
  - metadata: {namespace: shop, name: besteffort-1, uid: uid-00001}
    spec: {nodeName: n1, containers: [{name: main, resources: {}}], priority: 0}
    status: {phase: Running, qosClass: BestEffort}
  config:
    colocation-config: '{"enable":true}'
  report:
    time: '2026-03-02T11:59:15Z'
    pods:
    - {uid: uid-00001, namespace: shop, name: besteffort-1, priority: koord-batch, qos: BE, usage: {cpuMilli: 2281, memoryBytes: 14902659836}}
    hostApplications: []
expect: {state: degraded, resources: null, origin: null, zones: null, beCpuBudgetMilli: null}
---
snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: db}
      annotations: {node.alpha.kubernetes.io/ttl: '0'}
    status:
      capacity: {cpu: '128', memory: 533146112Ki, pods: '256'}
      allocatable: {cpu: '126', memory: 528951808Ki, pods: '256'}
  pods:
  - metadata: {namespace: default, name: ls-1, uid: uid-00001}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 650m, memory: 23104Mi}}}], priority: 0}
    status: {phase: Running, qosClass: Burstable}
  config:
    colocation-config: '{"enable":true}'
  report:
    time: '2026-03-02T11:59:20Z'
    pods:
    - {uid: uid-00001, namespace: default, name: ls-1, priority: koord-prod, qos: LS, usage: {cpuMilli: 0, memoryBytes: 18390685530}}
    hostApplications: []
expect: {state: degraded, resources: null, origin: null, zones: null, beCpuBudgetMilli: null}
