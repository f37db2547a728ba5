snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: db}
      annotations: {node.alpha.kubernetes.io/ttl: '0', node.koordinator.sh/reservation: '{"reservedCPUs":2}'}
    status:
      capacity: {cpu: '96', memory: 802320768Ki, pods: '256'}
      allocatable: {cpu: '96', memory: 798126464Ki, pods: '256'}
  pods:
  - metadata: {namespace: shop, name: ls-1, uid: uid-00001, labels: {koordinator.sh/qosClass: LS}}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 3750m, memory: 56704Mi}}}], priority: 0}
    status: {phase: Running, qosClass: Burstable}
  config:
    colocation-config: '{"enable":true}'
  report:
    time: '2026-03-02T11:59:47Z'
    node: {cpuMilli: 2596, memoryBytes: 55082304208}
    system: {cpuMilli: 1239, memoryBytes: 6239053217}
    pods:
    - {uid: uid-00001, namespace: shop, name: ls-1, priority: koord-prod, qos: LS, usage: {cpuMilli: 1357, memoryBytes: 48843250991}}
    hostApplications: []
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 0, kubernetes.io/batch-memory: 0, kubernetes.io/mid-cpu: 0, kubernetes.io/mid-memory: 0}
  origin: {kubernetes.io/batch-cpu: 0, kubernetes.io/batch-memory: 0}
  zones: null
---
snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: db}
      annotations: {node.alpha.kubernetes.io/ttl: '0', node.koordinator.sh/reservation: '{"resources":{"memory":"4Gi"},"reservedCPUs":"0-1-2"}'}
    status:
      capacity: {cpu: '48', memory: 402062784Ki, pods: '256'}
      allocatable: {cpu: '47', memory: 397868480Ki, pods: '256'}
  pods:
  - metadata: {namespace: default, name: lsr-1, uid: uid-00001}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 3500m, memory: 13632Mi}, limits: {cpu: 3500m, memory: 13632Mi}}}], priority: 0}
    status: {phase: Running, qosClass: Guaranteed}
  config:
    colocation-config: '{"enable":true}'
  report:
    time: '2026-03-02T11:59:08Z'
    node: {cpuMilli: 2992, memoryBytes: 10362693989}
    system: {cpuMilli: 447, memoryBytes: 5610299624}
    pods:
    - {uid: uid-00001, namespace: default, name: lsr-1, priority: koord-prod, qos: LSR, usage: {cpuMilli: 2545, memoryBytes: 4752394365}}
    hostApplications: []
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 0, kubernetes.io/batch-memory: 0, kubernetes.io/mid-cpu: 0, kubernetes.io/mid-memory: 0}
  origin: {kubernetes.io/batch-cpu: 0, kubernetes.io/batch-memory: 0}
  zones: null
