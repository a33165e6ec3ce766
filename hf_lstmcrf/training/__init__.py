"""Training a tagger: `train_tagger`, the Trainer, the recipe and teachers."""
