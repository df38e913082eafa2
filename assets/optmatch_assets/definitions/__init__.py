"""The Dagster assets and asset checks of one game."""
