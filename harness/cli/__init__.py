"""The command line. A command parses its flags, calls a function and prints the result."""
