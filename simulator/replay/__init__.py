"""What would have happened: recorded demand and channels, played through the slot-level cell."""
