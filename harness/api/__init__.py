"""A function for each command. The command line calls these, and `harness` makes them public."""
