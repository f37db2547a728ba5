snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: db}
      annotations: {node.alpha.kubernetes.io/ttl: '0'}
    status:
      capacity: {cpu: '48', memory: 195033Mi, pods: '256'}
      allocatable: {cpu: 47900m, memory: 194933Mi, pods: '256'}
  pods:
  - metadata: {namespace: shop, name: mid-1, uid: uid-00001}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 900m, memory: 7552Mi}}}], priority: 7500}
    status: {phase: Running, qosClass: Burstable}
  - metadata: {namespace: default, name: ls-2, uid: uid-00002, labels: {koordinator.sh/qosClass: LS}}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 2550m, memory: 9920Mi}}}], priority: 0}
    status: {phase: Running, qosClass: Burstable}
  config: {}
  report:
    time: '2026-03-02T12:00:00Z'
    node: {cpuMilli: 7686, memoryBytes: 24503876177}
    system: {cpuMilli: 3545, memoryBytes: 15389032470}
    pods:
    - {uid: uid-00001, namespace: shop, name: mid-1, priority: koord-mid, qos: LS, usage: {cpuMilli: 572, memoryBytes: 1606273064}}
    - {uid: uid-00002, namespace: default, name: ls-2, priority: koord-prod, qos: LS, usage: {cpuMilli: 3569, memoryBytes: 7508570643}}
    hostApplications: []
    prodReclaimable: {cpuMilli: 42223}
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
      capacity: {cpu: '32', memory: 64Gi, pods: '256'}
      allocatable: {cpu: '31', memory: 64Gi, pods: '256'}
  pods:
  - metadata: {namespace: default, name: batch-1, uid: uid-00001, labels: {koordinator.sh/qosClass: BE}}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {kubernetes.io/batch-cpu: '950', kubernetes.io/batch-memory: 3904Mi}, limits: {kubernetes.io/batch-cpu: '950',
              kubernetes.io/batch-memory: 3904Mi}}}], priority: 5500}
    status: {phase: Running, qosClass: BestEffort}
  - metadata: {namespace: shop, name: mid-2, uid: uid-00002}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 2150m, memory: 3Gi}}}], priority: 7500}
    status: {phase: Running, qosClass: Burstable}
  config:
    colocation-config: '{"enable":true,"degradeTimeMinutes":5}'
  report:
    time: '2026-03-02T19:54:59+08:00'
    node: {cpuMilli: 4630, memoryBytes: 10587891059}
    system: {cpuMilli: 1578, memoryBytes: 4012878368}
    pods:
    - {uid: uid-00002, namespace: shop, name: mid-2, priority: koord-mid, qos: LS, usage: {cpuMilli: 2316, memoryBytes: 2589771517}}
    - {uid: uid-00001, namespace: default, name: batch-1, priority: koord-batch, qos: BE, usage: {cpuMilli: 736, memoryBytes: 3985241174}}
    hostApplications: []
expect: {state: degraded, resources: null, origin: null, zones: null, beCpuBudgetMilli: null}
