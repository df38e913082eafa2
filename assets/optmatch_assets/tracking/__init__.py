"""MLflow: the store, the runs of each iteration and the model registry."""
