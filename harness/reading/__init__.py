"""From a reply to its answer. No other package parses what a model wrote.

readers.py lists the readers. The default one takes out the reasoning (reasoning.py), splits the rest into labelled
sentences (layout.py), and looks among them for a paraphrase, a letter, a verdict, a number or an exact text. Stored
runs name their reader, so a change to what one finds needs a new reader.
"""
