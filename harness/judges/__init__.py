"""Models that judge paraphrases, and the trial that tells whether a judge or a score can be trusted."""
