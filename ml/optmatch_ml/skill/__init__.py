"""The Bayesian skill filter, and the ensemble that is built on it."""
