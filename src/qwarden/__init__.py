"""A network intrusion detector that learns by reinforcement learning."""
