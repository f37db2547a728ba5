snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: db}
      annotations: {node.alpha.kubernetes.io/ttl: '0'}
    status:
      capacity: {cpu: '104', memory: 208Gi, pods: '256'}
      allocatable: {cpu: '102', memory: 204Gi, pods: '256'}
  pods:
  - metadata: {namespace: default, name: mid-1, uid: uid-00001, annotations: {scheduling.koordinator.sh/resource-status: '{"numaNodeResources":[{"node":-1}]}'}}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 7600m, memory: 13184Mi}}}], priority: 7500}
    status: {phase: Running, qosClass: Burstable}
  config:
    colocation-config: '{"enable":true,"batchMemoryThresholdPercent":30,"cpuReclaimThresholdPercent":136,"memoryReclaimThresholdPercent":100}'
  report:
    time: '2026-03-02T11:59:47Z'
    node: {cpuMilli: 9633, memoryBytes: 14238302577}
    system: {cpuMilli: 6235, memoryBytes: 4149277376}
    pods:
    - {uid: uid-00001, namespace: default, name: mid-1, priority: koord-mid, qos: LS, usage: {cpuMilli: 3398, memoryBytes: 10089025201}}
    hostApplications: []
  topology:
    apiVersion: topology.node.k8s.io/v1alpha1
    kind: NodeResourceTopology
    metadata: {name: n1}
    topologyPolicies: [None]
    zones:
    - name: node-0
      type: Node
      resources:
      - {name: cpu, capacity: '52', allocatable: '52', available: '52'}
      - {name: memory, capacity: 104Gi, allocatable: 104Gi, available: 104Gi}
    - name: node-1
      type: Node
      resources:
      - {name: cpu, capacity: '52', allocatable: '52', available: '52'}
      - {name: memory, capacity: 104Gi, allocatable: 106296Mi, available: 106296Mi}
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 131807, kubernetes.io/batch-memory: 67001489817, kubernetes.io/mid-cpu: 0, kubernetes.io/mid-memory: 0, headroom.io/non-be-cpu: 97765,
    headroom.io/non-be-memory: 219043332096}
  origin: {kubernetes.io/batch-cpu: 131807, kubernetes.io/batch-memory: 67001489817}
  zones:
    node-0: {kubernetes.io/batch-cpu: 65903, kubernetes.io/batch-memory: 33500744908}
    node-1: {kubernetes.io/batch-cpu: 65903, kubernetes.io/batch-memory: 33437830348}
  beCpuBudgetMilli: null
---
snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: db}
      annotations: {node.alpha.kubernetes.io/ttl: '0'}
    status:
      capacity: {cpu: '128', memory: 259569Mi, pods: '256'}
      allocatable: {cpu: 127900m, memory: 258957Mi, pods: '256'}
  pods:
  - metadata: {namespace: shop, name: lsr-1, uid: uid-00001}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 7600m, memory: 17664Mi}, limits: {cpu: 7600m, memory: 17664Mi}}}], priority: 0}
    status: {phase: Running, qosClass: Guaranteed}
  config:
    colocation-config: '{"enable":true,"batchCPUThresholdPercent":124,"batchMemoryThresholdPercent":26}'
    host-application-config: '{"applications":[{"name":"daemon-0","priority":"koord-prod","qos":"LSR"}]}'
  report:
    time: '2026-03-02T11:59:26Z'
    node: {cpuMilli: 21235, memoryBytes: 60444945958}
    system: {cpuMilli: 3721, memoryBytes: 18737108633}
    pods:
    - {uid: uid-00003, namespace: default, name: gone-3, priority: koord-free, qos: BE, usage: {cpuMilli: 8900, memoryBytes: 19797114880}}
    - {uid: uid-00002, namespace: default, name: gone-2, priority: koord-batch, qos: BE, usage: {cpuMilli: 2800, memoryBytes: 2818572288}}
    - {uid: uid-00001, namespace: shop, name: lsr-1, priority: koord-prod, qos: LSR, usage: {cpuMilli: 4383, memoryBytes: 8198094319}}
    hostApplications:
    - {name: daemon-0, priority: koord-prod, qos: LSR, usage: {cpuMilli: 1431, memoryBytes: 10894055838}}
  topology:
    apiVersion: topology.node.k8s.io/v1alpha1
    kind: NodeResourceTopology
    metadata: {name: n1}
    topologyPolicies: [None]
    zones:
    - name: node-0
      type: Node
      resources:
      - {name: cpu, capacity: '64', allocatable: '64', available: '64'}
    - name: node-1
      type: Node
      resources:
      - {name: cpu, capacity: '64', allocatable: '64', available: '64'}
      - {name: memory, capacity: 132899328Ki, allocatable: 132899228Ki, available: 132899228Ki}
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 67265, kubernetes.io/batch-memory: 70766234173, kubernetes.io/mid-cpu: 0, kubernetes.io/mid-memory: 0, headroom.io/non-be-cpu: 122848,
    headroom.io/non-be-memory: 242546659273}
  origin: {kubernetes.io/batch-cpu: 67265, kubernetes.io/batch-memory: 70766234173}
  zones:
    node-0: {kubernetes.io/batch-cpu: 33632, kubernetes.io/batch-memory: 0}
    node-1: {kubernetes.io/batch-cpu: 33632, kubernetes.io/batch-memory: 35383090462}
  beCpuBudgetMilli: null
