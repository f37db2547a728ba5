snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: web}
      annotations: {node.alpha.kubernetes.io/ttl: '0'}
    status:
      capacity: {cpu: '128', memory: 256Gi, pods: '256'}
      allocatable: {cpu: '127', memory: 252Gi, pods: '256'}
  pods:
  - metadata: {namespace: default, name: besteffort-1, uid: uid-00001}
    spec: {nodeName: n1, containers: [{name: main, resources: {}}], priority: 0}
    status: {phase: Running, qosClass: BestEffort}
  config:
    colocation-config: '{"enable":true,"nodeConfigs":[{"name":"odd","nodeSelector":{"matchLabels":{"pool":"web"}},"enable":false,"metricMemoryCollectPolicy":""}]}'
  report:
    time: '2026-03-02T11:59:07Z'
    node: {cpuMilli: 7147, memoryBytes: 17783025676}
    system: {cpuMilli: 5797, memoryBytes: 6055221825}
    pods:
    - {uid: uid-00001, namespace: default, name: besteffort-1, priority: koord-batch, qos: BE, usage: {cpuMilli: 1350, memoryBytes: 11727803851}}
    hostApplications: []
expect: {state: disabled, resources: null, origin: null, zones: null, beCpuBudgetMilli: null}
---
snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: web}
      annotations: {node.alpha.kubernetes.io/ttl: '0'}
    status:
      capacity: {cpu: '8', memory: 66924064Ki, pods: '256'}
      allocatable: {cpu: 7750m, memory: 66297376Ki, pods: '256'}
  pods:
  - metadata: {namespace: shop, name: ls-1, uid: uid-00001}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 150m, memory: 2304Mi}}}], priority: 0}
    status: {phase: Running, qosClass: Burstable}
  config:
    colocation-config: '{"enable":true,"nodeConfigs":[{"name":"odd","nodeSelector":{"matchLabels":{"pool":"web"}},"enable":false,"degradeTimeMinutes":0}]}'
  report:
    time: '2026-03-02T11:59:52Z'
    node: {cpuMilli: 91, memoryBytes: 2451236811}
    system: {cpuMilli: 33, memoryBytes: 1172985006}
    pods:
    - {uid: uid-00001, namespace: shop, name: ls-1, priority: koord-prod, qos: LS, usage: {cpuMilli: 58, memoryBytes: 1278251805}}
    hostApplications: []
expect: {state: disabled, resources: null, origin: null, zones: null, beCpuBudgetMilli: null}
