"""The two papers' protocols and experiments."""
