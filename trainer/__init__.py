"""Training, export and evaluation of policies."""
