"""The steps of one iteration of the learning loop, as plain functions."""
