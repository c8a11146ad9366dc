"""Learning algorithms. None knows a problem: a recipe gives each its environment, its network and its settings."""
