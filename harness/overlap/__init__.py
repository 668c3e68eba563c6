"""Exact counts of n-grams in a corpus, and what they say of a run."""
