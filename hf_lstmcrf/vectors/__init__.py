"""Word vectors: skip-gram training, vector files and similarity scores."""
