"""Transports turn bytes into requests for the service. They build none of its parts, and it imports none of them."""
