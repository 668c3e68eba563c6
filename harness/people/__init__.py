"""Studies in which people answer: their design, the ways to collect votes, and what the votes say."""
