"""Learning algorithms that know nothing of networks."""
