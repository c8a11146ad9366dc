FROM grafana/grafana:13.3.1
# As their owner, Grafana's user can read these whatever the umask of the checkout.
COPY --chown=472 dashboards /etc/grafana/provisioning/dashboards
COPY --chown=472 datasources /etc/grafana/provisioning/datasources
