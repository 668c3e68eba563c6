"""Model providers, and the executor that buys each answer once."""
