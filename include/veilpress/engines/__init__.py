"""Running an evaluator over a snapshot: in memory, on all cores of one machine, or on Spark."""
