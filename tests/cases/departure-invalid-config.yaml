snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: web}
      annotations: {node.alpha.kubernetes.io/ttl: '0'}
    status:
      capacity: {cpu: '64', memory: 128Gi, pods: '256'}
      allocatable: {cpu: '62', memory: 130460Mi, pods: '256'}
  pods:
  - metadata: {namespace: default, name: mid-1, uid: uid-00001}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 4500m, memory: 9280Mi}}}], priority: 7500}
    status: {phase: Running, qosClass: Burstable}
  config:
    colocation-config: '{"enable":true,"midUnallocatedPercent":150}'
  report:
    time: '2026-03-02T11:59:20Z'
    node: {cpuMilli: 8783, memoryBytes: 4548822976}
    system: {cpuMilli: 3463, memoryBytes: 422202259}
    pods:
    - {uid: uid-00001, namespace: default, name: mid-1, priority: koord-mid, qos: LS, usage: {cpuMilli: 5320, memoryBytes: 4126620717}}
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
      capacity: {cpu: '32', memory: 261344Mi, pods: '256'}
      allocatable: {cpu: '31', memory: 260732Mi, pods: '256'}
  pods:
  - metadata: {namespace: default, name: ls-1, uid: uid-00001, labels: {koordinator.sh/qosClass: LS}}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 1950m, memory: 13248Mi}}}], priority: 0}
    status: {phase: Running, qosClass: Burstable}
  config:
    colocation-config: '{"enable":true,"cpuReclaimThresholdPercent":60.0}'
  report:
    time: '2026-03-02T11:59:07Z'
    node: {cpuMilli: 2768, memoryBytes: 15261616938}
    system: {cpuMilli: 2546, memoryBytes: 4412295799}
    pods:
    - {uid: uid-00001, namespace: default, name: ls-1, priority: koord-prod, qos: LS, usage: {cpuMilli: 222, memoryBytes: 10849321139}}
    hostApplications: []
expect: {state: disabled, resources: null, origin: null, zones: null, beCpuBudgetMilli: null}
