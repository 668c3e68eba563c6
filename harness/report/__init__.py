"""Comparisons, leaderboards, tables and figures, from stored records alone."""
