"""The SQLite workspace."""
