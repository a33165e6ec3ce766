"""File formats in, datasets out."""
