"""Task + model -> stored, scored run."""
