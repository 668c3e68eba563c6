"""The methods section of a paper, and its bibliography."""
