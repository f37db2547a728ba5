snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: web}
      annotations: {node.alpha.kubernetes.io/ttl: '0'}
    status:
      capacity: {cpu: '128', memory: 531891712Ki, pods: '256'}
      allocatable: {cpu: '128', memory: 527697408Ki, pods: '256'}
  pods: []
  config:
    colocation-config: '{"enable":true}'
    cpu-normalization-config: '{"ratioModel":{"AMD EPYC 7763 64-Core Processor":{"hyperThreadEnabledRatio":1.125,"turboEnabledRatio":1.375}},"defaultRatio":1.74,"enable":true}'
  report:
    time: '2026-03-02T11:59:12Z'
    node: {cpuMilli: 358, memoryBytes: 30881632428}
    system: {cpuMilli: 358, memoryBytes: 30881632428}
    pods: []
    hostApplications: []
    cpuInfo: {model: AMD EPYC 7763 64-Core Processor, hyperThreading: false, turbo: true}
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 105490, kubernetes.io/batch-memory: 323145491080, kubernetes.io/mid-cpu: 0, kubernetes.io/mid-memory: 0, headroom.io/non-be-cpu: 127642,
    headroom.io/non-be-memory: 513775480660}
  origin: {kubernetes.io/batch-cpu: 105490, kubernetes.io/batch-memory: 323145491080}
  zones: null
  beCpuBudgetMilli: null
---
snapshot:
  now: '2026-03-02T12:00:00Z'
  node:
    metadata:
      name: n1
      labels: {kubernetes.io/os: linux, pool: web}
      annotations: {node.alpha.kubernetes.io/ttl: '0'}
    status:
      capacity: {cpu: '128', memory: 532557312Ki, pods: '256'}
      allocatable: {cpu: '128', memory: 532454912Ki, pods: '256'}
  pods: []
  config:
    colocation-config: '{"enable":true}'
    cpu-normalization-config: '{"ratioModel":{"AMD EPYC 7763 64-Core Processor":{"baseRatio":5,"hyperThreadEnabledRatio":1.375,"turboEnabledRatio":5}},"defaultRatio":1.22,"enable":true}'
  report:
    time: '2026-03-02T11:59:33Z'
    node: {cpuMilli: 231, memoryBytes: 17436971638}
    system: {cpuMilli: 231, memoryBytes: 17436971638}
    pods: []
    hostApplications: []
    cpuInfo: {model: Intel(R) Xeon(R) Platinum 8269CY CPU @ 2.50GHz, hyperThreading: false, turbo: false}
expect:
  state: active
  resources: {kubernetes.io/batch-cpu: 93415, kubernetes.io/batch-memory: 337033175230, kubernetes.io/mid-cpu: 0, kubernetes.io/mid-memory: 0, headroom.io/non-be-cpu: 127769,
    headroom.io/non-be-memory: 527901715850}
  origin: {kubernetes.io/batch-cpu: 93415, kubernetes.io/batch-memory: 337033175230}
  zones: null
  beCpuBudgetMilli: null
