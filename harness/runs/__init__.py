"""From settings to a stored and scored run. Start at pipeline.py."""
