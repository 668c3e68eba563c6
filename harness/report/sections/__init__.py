"""One file for each kind of result, with its tables and figures."""
