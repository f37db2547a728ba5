# The worked example of calculation.md, and a snapshot to start your own from.
now: 2026-03-02T12:00:00Z
node:
  metadata: {name: example}
  status:
    capacity: {cpu: "100", memory: 128Gi}
    allocatable: {cpu: "98", memory: 124Gi}
pods:
  - metadata: {namespace: shop, name: web, uid: web-1}
    spec:
      nodeName: example
      containers: [{name: main, resources: {requests: {cpu: "20", memory: 32Gi}}}]
  - metadata: {namespace: shop, name: db, uid: db-1, labels: {koordinator.sh/qosClass: LSE}}
    spec:
      nodeName: example
      containers: [{name: main, resources: {requests: {cpu: "4", memory: 8Gi}}}]
  - metadata: {namespace: shop, name: starting, uid: starting-1}
    spec:
      nodeName: example
      containers: [{name: main, resources: {requests: {cpu: "6", memory: 8Gi}}}]
config:
  colocation-config: '{"enable": true}'
report:
  time: 2026-03-02T11:59:30Z
  node: {cpuMilli: 13000, memoryBytes: 40802189312}
  system: {cpuMilli: 3000, memoryBytes: 6442450944}
  pods:
    - {uid: web-1, priority: koord-prod, qos: LS, usage: {cpuMilli: 8000, memoryBytes: 21474836480}}
    - {uid: db-1, priority: koord-prod, qos: LSE, usage: {cpuMilli: 1000, memoryBytes: 10737418240}}
    - {uid: deleted-1, priority: koord-prod, qos: LS, usage: {cpuMilli: 500, memoryBytes: 1073741824}}
  hostApplications:
    - {name: nginx, priority: koord-prod, qos: LS, usage: {cpuMilli: 500, memoryBytes: 1073741824}}
