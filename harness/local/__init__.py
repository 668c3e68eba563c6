"""Models that run on this machine through transformers. They need the extra `local`."""
