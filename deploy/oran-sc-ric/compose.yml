# Runs the xApp inside srsRAN's oran-sc-ric. See docs/ric.md. Start the RIC without python_xapp_runner, then:
#   docker compose -f docker-compose.yml -f deploy/oran-sc-ric/compose.yml up xapp prometheus grafana
services:
  xapp:
    command: [xapp, serve, --cells, /cells/cells.toml, --ric, "http://submgr:8088"]
    # A folder, because a mounted file would not show what an editor saves in its place.
    volumes: ["${CELLS_DIR:-./deploy/oran-sc-ric}:/cells:ro,z"]
    networks:
      # The RIC's fixed routes send indications and acknowledgements to this address alone.
      ric: {ipv4_address: "${XAPP_PY_RUNNER_IP:-10.0.2.20}"}

networks:
  ric:
    external: true
    name: ${RIC_NETWORK:-oran-sc-ric_ric_network}
