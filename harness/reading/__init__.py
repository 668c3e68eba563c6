"""From a reply to its answer. No other package parses what a model wrote."""
