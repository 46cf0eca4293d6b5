"""Bytes to packet batches: file formats, link layers and tunnels."""
