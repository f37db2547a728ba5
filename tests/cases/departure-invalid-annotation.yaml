snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: db}
      annotations: {node.alpha.kubernetes.io/ttl: '0', node.koordinator.sh/colocation-strategy: '{"memoryReclaimThresholdPercent":80,"cpuReclaimThresholdPercent":68,"degradeTimeMinutes":0}'}
    status:
      capacity: {cpu: '48', memory: 97479Mi, pods: '256'}
      allocatable: {cpu: '46', memory: 95431Mi, pods: '256'}
  pods:
  - metadata: {namespace: default, name: lsr-1, uid: uid-00001}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 3550m, memory: 7232Mi}, limits: {cpu: 3550m, memory: 7232Mi}}}], priority: 0}
    status: {phase: Running, qosClass: Guaranteed}
  config:
    colocation-config: '{"enable":true}'
  report:
    time: '2026-03-02T11:59:02Z'
    node: {cpuMilli: 1573, memoryBytes: 3675365123}
    system: {cpuMilli: 1264, memoryBytes: 1463311831}
    pods:
    - {uid: uid-00001, namespace: default, name: lsr-1, priority: koord-prod, qos: LSR, usage: {cpuMilli: 309, memoryBytes: 2212053292}}
    hostApplications: []
expect: {state: disabled, resources: null, origin: null, zones: null, beCpuBudgetMilli: null}
---
snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: db}
      annotations: {node.alpha.kubernetes.io/ttl: '0', node.koordinator.sh/originExtendedAllocatable: '{"resources":{"kubernetes.io/batch-cpu":"12k","kubernetes.io/batch-memory":"20Gi"}}',
        node.koordinator.sh/cpu-normalization-ratio: '1.50', node.koordinator.sh/colocation-strategy: '{"midCPUThresholdPercent":60,"midUnallocatedPercent":81,"cpuReclaimThresholdPercent":90,"resourceDiffThreshold":0}'}
    status:
      capacity: {cpu: '96', memory: 384Gi, pods: '256', kubernetes.io/batch-cpu: 12k, kubernetes.io/batch-memory: 20Gi}
      allocatable: {cpu: '94', memory: 380Gi, pods: '256', kubernetes.io/batch-cpu: 12k, kubernetes.io/batch-memory: 20Gi}
  pods:
  - metadata: {namespace: default, name: ls-1, uid: uid-00001}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 3300m, memory: 16960Mi}}}], priority: 0}
    status: {phase: Running, qosClass: Burstable}
  config:
    colocation-config: '{"enable":true}'
  report:
    time: '2026-03-02T11:59:52Z'
    node: {cpuMilli: 4902, memoryBytes: 52946758547}
    system: {cpuMilli: 4595, memoryBytes: 31167966654}
    pods:
    - {uid: uid-00001, namespace: default, name: ls-1, priority: koord-prod, qos: LS, usage: {cpuMilli: 307, memoryBytes: 21778791893}}
    hostApplications: []
expect: {state: disabled, resources: null, origin: null, zones: null, beCpuBudgetMilli: null}
