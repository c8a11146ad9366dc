FROM prom/prometheus:v3.16.0
# As their owner, Prometheus's user can read these whatever the umask of the checkout.
COPY --chown=65534 alerts.yml prometheus.yml /etc/prometheus/
