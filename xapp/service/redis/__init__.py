"""Redis: reports and decisions on streams, and what replicas share."""
