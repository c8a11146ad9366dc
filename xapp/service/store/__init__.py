"""What operators set, kept in the data folder and copied among replicas."""
