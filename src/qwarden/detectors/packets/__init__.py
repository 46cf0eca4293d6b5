"""Detectors that read sessions as header images (Yang 2021, chapter 4)."""
