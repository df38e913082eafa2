"""The Adversarial Synergy Graph of Liemhetcharat and Luo."""
