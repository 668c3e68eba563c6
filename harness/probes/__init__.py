"""Contexts from a corpus, span vectors from a model, and the analyses that read them."""
