"""Readers, table schemas and storage for match logs."""
