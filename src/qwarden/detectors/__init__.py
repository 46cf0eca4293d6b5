"""One contract for every method, and the model file."""
