"""`xapp serve --ric`: E2 nodes and A1 policies through the O-RAN Software Community's RIC."""
