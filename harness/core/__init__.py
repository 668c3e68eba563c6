"""Records, plugin interfaces, errors and statistics. Imports nothing else of the harness."""
