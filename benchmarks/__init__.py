"""Speed targets, most as a ratio against a peer that is timed in the same run.

docs/benchmarks.md says how to run the scripts, and has their figures.
"""
