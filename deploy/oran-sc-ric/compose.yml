# Puts the xApp on the RIC's network too, where the bridge finds it as slicing-xapp. Start the RIC first, then:
#   docker compose -f docker-compose.yml -f deploy/oran-sc-ric/compose.yml up xapp prometheus grafana
services:
  xapp:
    networks:
      ric: {aliases: [slicing-xapp]}

networks:
  ric:
    external: true
    name: ${RIC_NETWORK:-oran-sc-ric_ric_network}
