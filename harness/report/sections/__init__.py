"""Each kind of result has a file here, with its tables, figures and text. build.py lists them in `SECTIONS`."""
