"""One reader for each format of tagged data."""
