snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: db}
      annotations: {node.alpha.kubernetes.io/ttl: '0'}
    status:
      capacity: {cpu: '32', memory: 128Gi, pods: '256'}
      allocatable: {cpu: '30', memory: 126Gi, pods: '256'}
  pods:
  - metadata: {namespace: default, name: ls-1, uid: uid-00001, labels: {koordinator.sh/qosClass: LS}}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 1800m, memory: 1344Mi}}}], priority: 0}
    status: {phase: Running, qosClass: Burstable}
  - metadata: {namespace: default, name: ls-2, uid: uid-00002}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 950m, memory: 8512Mi}}}], priority: 0, initContainers: [{name: init-0, resources: {
            requests: {cpu: 2600m, memory: 14720Mi}}}, {name: init-1, resources: {requests: {cpu: 262m, memory: 1888Mi}}, restartPolicy: Always}], runtimeClassName: kata,
      overhead: {cpu: 250m, memory: 160Mi}, resources: {requests: {memory: 32Gi}}}
    status: {phase: Running, qosClass: Burstable}
  config:
    colocation-config: '{"enable":true,"cpuCalculatePolicy":"usage","memoryCalculatePolicy":"usage","cpuReclaimThresholdPercent":84,"memoryReclaimThresholdPercent":57}'
  report:
    time: '2026-03-02T11:59:58Z'
    node: {cpuMilli: 4086, memoryBytes: 9852293855}
    system: {cpuMilli: 2385, memoryBytes: 8258212463}
    pods:
    - {uid: uid-00001, namespace: default, name: ls-1, priority: koord-prod, qos: LS, usage: {cpuMilli: 1701, memoryBytes: 1594081392}}
    hostApplications: []
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 19944, kubernetes.io/batch-memory: 33960399097, kubernetes.io/mid-cpu: 0, kubernetes.io/mid-memory: 0, headroom.io/non-be-cpu: 29615,
    headroom.io/non-be-memory: 129180741009}
  origin: {kubernetes.io/batch-cpu: 19944, kubernetes.io/batch-memory: 33960399097}
  zones: null
  beCpuBudgetMilli: null
---
snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: db}
      annotations: {node.alpha.kubernetes.io/ttl: '0', node.koordinator.sh/originExtendedAllocatable: '{"resources":{"kubernetes.io/batch-cpu":"12k","kubernetes.io/batch-memory":"20Gi"}}',
        node.koordinator.sh/cpu-normalization-ratio: '1.50'}
    status:
      capacity: {cpu: '48', memory: 196008Mi, pods: '256', kubernetes.io/batch-cpu: 12k, kubernetes.io/batch-memory: 20Gi}
      allocatable: {cpu: 47900m, memory: 193960Mi, pods: '256', kubernetes.io/batch-cpu: 12k, kubernetes.io/batch-memory: 20Gi}
  pods:
  - metadata: {namespace: shop, name: ls-1, uid: uid-00001}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 350m, memory: 3584Mi}}}, {name: helper-0, resources: {requests: {memory: 3200Mi}}},
        {name: helper-1, resources: {}}], priority: 0}
    status: {phase: Running, qosClass: Burstable}
  - metadata: {namespace: default, name: ls-2, uid: uid-00002}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 2550m, memory: 4416Mi}}}, {name: helper-0, resources: {requests: {cpu: 400m}}}], priority: 0,
      initContainers: [{name: init-0, resources: {requests: {cpu: 6200m, memory: 23680Mi}}}, {name: init-1, resources: {}, restartPolicy: Always}], resources: {requests: {
          cpu: '12'}}}
    status: {phase: Running, qosClass: Burstable}
  config:
    colocation-config: '{"enable":true}'
  report:
    time: '2026-03-02T11:59:58Z'
    node: {cpuMilli: 6298, memoryBytes: 9990946298}
    system: {cpuMilli: 3828, memoryBytes: 6473118630}
    pods:
    - {uid: uid-00002, namespace: default, name: ls-2, priority: koord-prod, qos: LS, usage: {cpuMilli: 2470, memoryBytes: 3517827668}}
    hostApplications: []
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 22152, kubernetes.io/batch-memory: 116489549114, kubernetes.io/mid-cpu: 0, kubernetes.io/mid-memory: 0, headroom.io/non-be-cpu: 44172,
    headroom.io/non-be-memory: 199056165978}
  origin: {kubernetes.io/batch-cpu: 22152, kubernetes.io/batch-memory: 116489549114}
  zones: null
  beCpuBudgetMilli: null
