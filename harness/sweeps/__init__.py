"""Grids of runs, which a file describes."""
