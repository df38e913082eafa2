"""Graphs, embeddings, models, evaluation and planning: frames and arrays in and out."""
