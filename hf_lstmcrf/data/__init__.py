"""Reading tagged data into datasets, and plain text into a stream of sentences."""
