"""A small, fast BiLSTM-CRF tagger and skip-gram word vectors, as Hugging Face models."""
