snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: web}
      annotations: {node.alpha.kubernetes.io/ttl: '0'}
    status:
      capacity: {cpu: '104', memory: 416Gi, pods: '256'}
      allocatable: {cpu: 103750m, memory: 412Gi, pods: '256'}
  pods:
  - metadata: {namespace: shop, name: ls-1, uid: uid-00001}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 2200m, memory: 25728Mi}}}], priority: 0}
    status: {phase: Running, qosClass: Burstable}
  - metadata: {namespace: shop, name: ls-2, uid: uid-00002, labels: {koordinator.sh/qosClass: BE}}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 1850m, memory: 8Gi}}}], priority: 0}
    status: {phase: Running, qosClass: Burstable}
  config:
    colocation-config: '{"enable":true}'
    resource-threshold-config: '{"clusterStrategy":{"enable":true}}'
  report:
    time: '2026-03-02T11:59:15Z'
    node: {cpuMilli: 4500, memoryBytes: 37955433765}
    system: {cpuMilli: 0, memoryBytes: 20360033446}
    pods:
    - {uid: uid-00001, namespace: shop, name: ls-1, priority: koord-prod, qos: LS, usage: {cpuMilli: 1875, memoryBytes: 15218401818}}
    - {uid: uid-00002, namespace: shop, name: ls-2, priority: koord-batch, qos: BE, usage: {cpuMilli: 2625, memoryBytes: 2376998501}}
    hostApplications: []
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 60275, kubernetes.io/batch-memory: 254761353946, kubernetes.io/mid-cpu: 0, kubernetes.io/mid-memory: 0, headroom.io/non-be-cpu: 103750,
    headroom.io/non-be-memory: 426316565338}
  origin: {kubernetes.io/batch-cpu: 60275, kubernetes.io/batch-memory: 254761353946}
  zones: null
  beCpuBudgetMilli: 62850
---
snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: web}
      annotations: {node.alpha.kubernetes.io/ttl: '0'}
    status:
      capacity: {cpu: '104', memory: 208Gi, pods: '256'}
      allocatable: {cpu: 103750m, memory: 204Gi, pods: '256'}
  pods:
  - metadata: {namespace: shop, name: mid-1, uid: uid-00001}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 6200m, memory: 1920Mi}}}], priority: 7500}
    status: {phase: Running, qosClass: Burstable}
  - metadata: {namespace: shop, name: lsr-2, uid: uid-00002, labels: {koordinator.sh/qosClass: BE}}
    spec: {nodeName: n1, containers: [{name: main, resources: {requests: {cpu: 5850m, memory: 2624Mi}, limits: {cpu: 5850m, memory: 2624Mi}}}], priority: 0}
    status: {phase: Running, qosClass: Guaranteed}
  config:
    colocation-config: '{"enable":true}'
    resource-threshold-config: '{"clusterStrategy":{"enable":true}}'
  report:
    time: '2026-03-02T11:59:31Z'
    node: {cpuMilli: 16625, memoryBytes: 17991296926}
    system: {cpuMilli: 2625, memoryBytes: 15378312762}
    pods:
    - {uid: uid-00001, namespace: shop, name: mid-1, priority: koord-mid, qos: LS, usage: {cpuMilli: 6250, memoryBytes: 905683069}}
    - {uid: uid-00002, namespace: shop, name: lsr-2, priority: koord-batch, qos: BE, usage: {cpuMilli: 7750, memoryBytes: 1707301095}}
    hostApplications: []
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 53525, kubernetes.io/batch-memory: 128885898774, kubernetes.io/mid-cpu: 0, kubernetes.io/mid-memory: 0, headroom.io/non-be-cpu: 101375,
    headroom.io/non-be-memory: 207959986630}
  origin: {kubernetes.io/batch-cpu: 53525, kubernetes.io/batch-memory: 128885898774}
  zones: null
  beCpuBudgetMilli: 50975
