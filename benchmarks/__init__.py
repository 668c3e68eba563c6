"""Speed targets, each as a ratio against a peer in one run. docs/benchmarks.md has the figures."""
