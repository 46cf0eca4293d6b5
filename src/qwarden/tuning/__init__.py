"""Searching for a detector's best settings: spaces, searchers, trials and their record."""
