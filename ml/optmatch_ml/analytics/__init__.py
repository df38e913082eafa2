"""Descriptive statistics of a game, and queries on its champion: frames in and out."""
