"""The running xApp: one decision engine, the store of what operators set, and thin transports."""
