"""The cells of `cells.toml`, each steered over E2 by one controller."""
