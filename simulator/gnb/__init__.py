"""The simulated cell as an E2 node, which behaves as srsRAN's DU does."""
