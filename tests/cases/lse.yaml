snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: web}
      annotations: {node.alpha.kubernetes.io/ttl: '0'}
    status:
      capacity: {cpu: '32', memory: 133292928Ki, pods: '256'}
      allocatable: {cpu: '32', memory: 131195776Ki, pods: '256'}
  pods:
  - metadata: {namespace: default, name: lse-1, uid: uid-00001, labels: {koordinator.sh/qosClass: LSE}}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: '2', memory: 768Mi}, limits: {cpu: '2', memory: 768Mi}}}], priority: 9500}
    status: {phase: Running, qosClass: Guaranteed}
  - metadata: {namespace: shop, name: lse-2, uid: uid-00002, labels: {koordinator.sh/qosClass: LSE}}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: '1', memory: 3200Mi}, limits: {cpu: '1', memory: 3200Mi}}}], priority: 9500}
    status: {phase: Running, qosClass: Guaranteed}
  config:
    colocation-config: '{"enable":true}'
  report:
    time: '2026-03-02T11:59:49Z'
    node: {cpuMilli: 2925, memoryBytes: 6136428080}
    system: {cpuMilli: 2384, memoryBytes: 4558867225}
    pods:
    - {uid: uid-00001, namespace: default, name: lse-1, priority: koord-prod, qos: LSE, usage: {cpuMilli: 126, memoryBytes: 774388872}}
    - {uid: uid-00002, namespace: shop, name: lse-2, priority: koord-prod, qos: LSE, usage: {cpuMilli: 415, memoryBytes: 803171983}}
    hostApplications: []
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 13816, kubernetes.io/batch-memory: 82583344797, kubernetes.io/mid-cpu: 0, kubernetes.io/mid-memory: 0, headroom.io/non-be-cpu: 29616,
    headroom.io/non-be-memory: 131933091047}
  origin: {kubernetes.io/batch-cpu: 13816, kubernetes.io/batch-memory: 82583344797}
  zones: null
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
      capacity: {cpu: '64', memory: 267680256Ki, pods: '256'}
      allocatable: {cpu: '62', memory: 267577856Ki, pods: '256'}
  pods:
  - metadata: {namespace: default, name: lse-1, uid: uid-00001, labels: {koordinator.sh/qosClass: LSE}}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: '3', memory: 10688Mi}, limits: {cpu: '3', memory: 10688Mi}}}], priority: 9500}
    status: {phase: Running, qosClass: Guaranteed}
  - metadata: {namespace: shop, name: lse-2, uid: uid-00002, labels: {koordinator.sh/qosClass: LSE}}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: '5', memory: 2496Mi}, limits: {cpu: '5', memory: 2496Mi}}}], priority: 9500}
    status: {phase: Running, qosClass: Guaranteed}
  config:
    colocation-config: '{"enable":true,"cpuCalculatePolicy":"maxUsageRequest","memoryCalculatePolicy":"Request"}'
  report:
    time: '2026-03-02T11:59:41Z'
    node: {cpuMilli: 7698, memoryBytes: 13403601258}
    system: {cpuMilli: 281, memoryBytes: 5871170320}
    pods:
    - {uid: uid-00002, namespace: shop, name: lse-2, priority: koord-prod, qos: LSE, usage: {cpuMilli: 2564, memoryBytes: 850729566}}
    - {uid: uid-00001, namespace: default, name: lse-1, priority: koord-prod, qos: LSE, usage: {cpuMilli: 4853, memoryBytes: 6681701372}}
    hostApplications: []
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 26547, kubernetes.io/batch-memory: 164764377136, kubernetes.io/mid-cpu: 0, kubernetes.io/mid-memory: 0, headroom.io/non-be-cpu: 62000,
    headroom.io/non-be-memory: 268233411824}
  origin: {kubernetes.io/batch-cpu: 26547, kubernetes.io/batch-memory: 164764377136}
  zones: null
  beCpuBudgetMilli: null
