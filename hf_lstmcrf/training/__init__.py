"""Training recipes for the tagger and the word vectors."""
