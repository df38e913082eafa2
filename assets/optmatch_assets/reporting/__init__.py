"""The inputs and outputs of an iteration's report."""
