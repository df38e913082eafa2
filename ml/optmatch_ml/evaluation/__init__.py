"""Metrics, backtests and the promotion gate."""
