"""The experiments of both papers, with the published figures beside the measured ones."""
