"""Groups, comparisons, effects, rankings and frames, which `compare`, `show`, `sweep` and `report` share."""
