"""Merging and archiving workspaces, and the boundary of what is published."""
