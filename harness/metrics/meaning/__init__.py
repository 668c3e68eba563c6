"""The metric `meaning`: is a paraphrase true of its compound, and does it say something about it?"""
