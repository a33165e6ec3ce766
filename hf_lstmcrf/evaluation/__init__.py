"""Scoring tags and models, the metric for `Trainer`, and reports for the terminal and as HTML."""
