"""What replicas share through Redis: the store, the guard's evidence and what was last seen of A1 targets."""
