# docker compose up: the xApp on :8080, Grafana on :3000 and Prometheus on :9090. See docs/deployment.md.
# Files reach containers in images. A bind mount would be unreadable under a strict umask or SELinux.
name: slicing-xapp

x-confined: &confined
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: {driver: json-file, options: {max-size: 10m}}

x-ours: &ours
  <<: *confined
  build: {context: ., dockerfile: deploy/Dockerfile}
  init: true

x-often: &often
  interval: 5s
  timeout: 5s
  retries: 3
  start_period: 60s

x-xapp: &xapp
  <<: *ours
  command: [xapp, serve]
  environment:
    XAPP_TOKEN_FILE: /secrets/xapp/token
    XAPP_REDIS_FILE: /secrets/xapp/redis-url
  volumes: ["policies:/data", "xapp-secrets:/secrets/xapp:ro"]
  networks:
    # Prometheus scrapes every address that this name has.
    default: {aliases: [xapps]}
  depends_on:
    redis: {condition: service_healthy}
  healthcheck:
    <<: *often
    test:
      - CMD
      - python
      - -c
      - >-
        import http.client; xapp = http.client.HTTPConnection("localhost:8080");
        xapp.request("GET", "/readyz"); assert xapp.getresponse().status == 200

x-nodes: &nodes
  <<: *ours
  environment:
    XAPP_REDIS_FILE: /secrets/nodes/redis-url
  volumes: ["nodes-secrets:/secrets/nodes:ro"]
  depends_on:
    xapp: {condition: service_healthy}

services:
  secrets:
    <<: *ours
    restart: "no"
    network_mode: none
    command: [python, /opt/make_secrets.py, /secrets, "redis:6379"]
    volumes:
      - xapp-secrets:/secrets/xapp
      - nodes-secrets:/secrets/nodes
      - redis-secrets:/secrets/redis
      - grafana-secrets:/secrets/grafana

  # It keeps nothing: after a restart the xApps fill it again from the `policies` volume.
  redis:
    <<: *confined
    image: redis:8.12-alpine
    user: redis
    command: [redis-server, --aclfile, /secrets/redis/users.acl, --save, ""]
    volumes: ["redis-secrets:/secrets/redis:ro"]
    depends_on:
      secrets: {condition: service_completed_successfully}
    healthcheck:
      <<: *often
      test: [CMD-SHELL, "redis-cli -p 6379 ping | grep -q NOAUTH"]

  xapp:
    <<: *xapp
    # A Unix socket, since the kernel that runs the containers may have no SCTP.
    command: [xapp, serve, --cells, /opt/demo/cells.toml, --e2, "unix:/e2/socket"]
    volumes: ["policies:/data", "xapp-secrets:/secrets/xapp:ro", "e2:/e2"]
    ports: ["127.0.0.1:${XAPP_PORT:-8080}:8080"]

  # More of the same, with no port or cell to compete for: docker compose up --scale replica=2
  replica:
    <<: *xapp
    scale: 0

  sim-gnb:
    <<: *ours
    command: [xapp-sim, gnb, --e2, "unix:/e2/socket", --scenario, /opt/demo/scenario.toml]
    network_mode: none
    volumes: ["e2:/e2"]
    depends_on:
      xapp: {condition: service_healthy}

  sim-backhaul:
    <<: *nodes
    command: [xapp-sim, run, backhaul, --nodes, "20", --realtime]

  sim-cell:
    <<: *nodes
    command: [xapp-sim, run, cell, --nodes, "4", --realtime]

  sim-aoi:
    <<: *nodes
    # A tenth of real time, which keeps a laptop quiet.
    command: [xapp-sim, run, aoi, --nodes, "4", --period, "0.1"]

  prometheus:
    <<: *confined
    build: deploy/prometheus
    command: [--config.file=/etc/prometheus/prometheus.yml, --storage.tsdb.path=/prometheus]
    volumes: ["prometheus:/prometheus"]
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]
    healthcheck:
      <<: *often
      test: [CMD, promtool, query, instant, "http://localhost:9090", up]

  grafana:
    <<: *confined
    build: deploy/grafana
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /secrets/grafana/password
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/provisioning/dashboards/slicing-xapp.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
      GF_SECURITY_DISABLE_GRAVATAR: "true"
      GF_LOG_LEVEL: warn
    volumes: ["grafana-secrets:/secrets/grafana:ro", "grafana:/var/lib/grafana"]
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]
    depends_on:
      secrets: {condition: service_completed_successfully}
      prometheus: {condition: service_healthy}
    healthcheck:
      <<: *often
      test: [CMD, wget, -q, -Y, "off", -O, /dev/null, "http://127.0.0.1:3000/api/health"]

  # docker compose --profile train up
  trainer:
    <<: *ours
    profiles: [train]
    restart: "no"
    build: {context: ., dockerfile: deploy/Dockerfile, args: [EXTRA=train, PIP_EXTRA_INDEX_URL]}
    command: [xapp-train, run, backhaul, --seed, "1", --out, /data/backhaul.onnx, --push, "http://xapp:8080"]
    environment:
      XAPP_TOKEN_FILE: /secrets/xapp/token
    volumes: ["trained:/data", "xapp-secrets:/secrets/xapp:ro"]
    depends_on:
      xapp: {condition: service_healthy}

volumes:
  policies:
  trained:
  e2:
  prometheus:
  grafana:
  xapp-secrets:
  nodes-secrets:
  redis-secrets:
  grafana-secrets:
