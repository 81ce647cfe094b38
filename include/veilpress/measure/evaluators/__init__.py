"""The closed set of evaluators: the only code that is ever run on rows for a planner.

An evaluator gets a request that `measure.vetting` has rebuilt. No row's value may make it fail.
"""
