"""The stages, joined into the functions that qwarden exports."""
