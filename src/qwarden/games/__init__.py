"""Environments and rewards, over plain arrays."""
