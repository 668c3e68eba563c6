"""Can a score be trusted? Scorers and judges, tried on labelled paraphrases and on systems that cheat."""
