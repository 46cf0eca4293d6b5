"""Simulated traffic. It is written to files, and never sent."""
