"""Searchers propose points and hear their scores. They know nothing of detectors or data."""
