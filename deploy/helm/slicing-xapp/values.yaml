image:
  # Build deploy/Dockerfile and push it where your cluster can pull it.
  repository: slicing-xapp
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# More than one needs Redis, through which they share policies.
replicas: 1

redis:
  # redis://[[USER]:PASSWORD@]HOST[:PORT][/DB] or rediss://…, kept in a Secret.
  url: ""
  # Or a Secret of your own, with the key `redis-url`.
  existingSecret: ""

token:
  # A Secret of your own, with the key `token`. Without one the chart makes a token, and upgrades keep it.
  existingSecret: ""

# Each pod gets a volume of its own, which outlives it. Kubernetes refuses to change these after the install.
storage:
  # The cells' history takes up to half of it. A busy cell's week is about 0.2 GB.
  size: 2Gi
  # The default is the cluster's.
  className: ""

# A volume source whose NAME.onnx files are pushed, such as {configMap: {name: policies}}.
watchVolume: {}

# The text of cells.toml, as in --set-file cells=cells.toml. A change reaches the running pod within about a minute.
cells: ""

# To join an O-RAN SC RIC. Its application manager expects every xApp in the namespace ricxapp.
ric:
  # The subscription manager, such as http://service-ricplt-submgr-http.ricplt:8088.
  url: ""
  # Where the RIC itself runs. A NetworkPolicy keeps every other namespace from the RMR ports.
  namespace: ricplt
  # Take A1 policies of this type, such as 20100, from the RIC's A1 mediator. 0 takes none.
  a1PolicyType: 0

# A pod that is told to stop goes on serving this long, while Services learn that it is leaving.
drainSeconds: 5

# More XAPP_* variables, such as {XAPP_LOG_LEVEL: debug}.
env: {}

service:
  type: ClusterIP
  port: 8080

# Deciding takes one core, and checking a pushed file another and up to 1 GiB. A lower CPU limit throttles decisions.
resources:
  requests: {cpu: 500m, memory: 384Mi}
  limits: {cpu: "2", memory: 2Gi}

autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 8
  # Of the CPU request.
  cpuPercent: 80

# Both need the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 15s
  # For the ServiceMonitor and the rules, so that your Prometheus selects them.
  labels: {}
# --set-file alertRules=deploy/prometheus/alerts.yml
alertRules: ""

nodeSelector: {}
tolerations: []
