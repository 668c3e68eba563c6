"""The report, which is made from stored records alone. Start at build.py."""
