snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: web}
      annotations: {node.alpha.kubernetes.io/ttl: '0'}
    status:
      capacity: {cpu: '104', memory: 208Gi, pods: '256'}
      allocatable: {cpu: '103', memory: 206Gi, pods: '256'}
  pods:
  - metadata: {namespace: default, name: besteffort-1, uid: uid-00001}
    spec: {nodeName: n1, containers: [{name: main, resources: {}}], priority: 0}
    status: {phase: Running, qosClass: BestEffort}
  config:
    colocation-config: '{"enable":true}'
    resource-threshold-config: '{"clusterStrategy":{"cpuSuppressThresholdPercent":97,"enable":true},"nodeStrategies":[{"name":"group-0","nodeSelector":{"matchExpressions":[{"key":"gpu","operator":"DoesNotExist"}]},"cpuSuppressPolicy":"cfsQuota"},{"name":"group-1","nodeSelector":{"matchLabels":{}}}]}'
  report:
    time: '2026-03-02T11:59:52Z'
    node: {cpuMilli: 10625, memoryBytes: 20723235094}
    system: {cpuMilli: 3250, memoryBytes: 10684212213}
    pods:
    - {uid: uid-00001, namespace: default, name: besteffort-1, priority: koord-batch, qos: BE, usage: {cpuMilli: 0, memoryBytes: 5945382177}}
    - {uid: uid-00002, namespace: default, name: gone-2, priority: koord-prod, qos: LS, usage: {cpuMilli: 7375, memoryBytes: 4093640704}}
    hostApplications: []
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 51775, kubernetes.io/batch-memory: 130392041688, kubernetes.io/mid-cpu: 0, kubernetes.io/mid-memory: 0, headroom.io/non-be-cpu: 100750,
    headroom.io/non-be-memory: 212654087179}
  origin: {kubernetes.io/batch-cpu: 51775, kubernetes.io/batch-memory: 130392041688}
  zones: null
  beCpuBudgetMilli: 90255
---
snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: web}
      annotations: {node.alpha.kubernetes.io/ttl: '0'}
    status:
      capacity: {cpu: '48', memory: 384Gi, pods: '256'}
      allocatable: {cpu: '48', memory: 384Gi, pods: '256'}
  pods:
  - metadata: {namespace: default, name: besteffort-1, uid: uid-00001}
    spec: {nodeName: n1, containers: [{name: main, resources: {}}], priority: 0}
    status: {phase: Running, qosClass: BestEffort}
  config:
    colocation-config: '{"enable":true}'
    resource-threshold-config: '{"clusterStrategy":{"cpuSuppressThresholdPercent":7,"cpuSuppressMinPercent":29,"cpuSuppressPolicy":"cfsQuota","enable":true}}'
  report:
    time: '2026-03-02T11:59:19Z'
    node: {cpuMilli: 9750, memoryBytes: 68551388104}
    system: {cpuMilli: 2375, memoryBytes: 26394758183}
    pods:
    - {uid: uid-00002, namespace: default, name: gone-2, priority: koord-prod, qos: LS, usage: {cpuMilli: 2375, memoryBytes: 13891534848}}
    - {uid: uid-00003, namespace: default, name: gone-3, priority: koord-batch, qos: LS, usage: {cpuMilli: 2375, memoryBytes: 22749904896}}
    - {uid: uid-00001, namespace: default, name: besteffort-1, priority: koord-batch, qos: BE, usage: {cpuMilli: 2625, memoryBytes: 5515190177}}
    hostApplications: []
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 24050, kubernetes.io/batch-memory: 227719666240, kubernetes.io/mid-cpu: 0, kubernetes.io/mid-memory: 0, headroom.io/non-be-cpu: 45625,
    headroom.io/non-be-memory: 385922102233}
  origin: {kubernetes.io/batch-cpu: 24050, kubernetes.io/batch-memory: 227719666240}
  zones: null
  beCpuBudgetMilli: 13920
