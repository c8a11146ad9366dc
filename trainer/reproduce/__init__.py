"""The three papers' experiments, and a report on their claims."""
