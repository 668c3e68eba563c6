"""This name stays until cli/sharing.py imports `merit` from scores.py."""

from harness.analysis.scores import merit as merit
