"""A simulated game whose true skills, synergies and counters are known."""
