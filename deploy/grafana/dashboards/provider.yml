apiVersion: 1
providers:
  - name: slicing-xapp
    type: file
    options: {path: /etc/grafana/provisioning/dashboards}
