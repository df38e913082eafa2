"""Dagster assets and checks, and their tracking in MLflow."""
