"""One file a metric, and the aggregation that they share."""
