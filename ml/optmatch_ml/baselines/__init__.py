"""Reference models that the learned ones are compared with."""
