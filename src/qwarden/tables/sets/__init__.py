"""The schemas of the public data sets."""
