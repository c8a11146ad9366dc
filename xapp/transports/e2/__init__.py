"""E2: nodes that connect straight to the xApp, and nodes behind a RIC."""
