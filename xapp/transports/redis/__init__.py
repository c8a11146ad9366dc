"""Reports and KPIs over Redis Streams."""
