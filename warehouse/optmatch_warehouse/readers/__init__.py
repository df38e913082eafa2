"""Readers that convert files, archives and frames to the match log."""
