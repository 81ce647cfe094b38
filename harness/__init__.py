"""What the tests and the benchmarks both need: real servers, small specs, fault injection and scoring.

Those two import this package, and never each other.
"""
