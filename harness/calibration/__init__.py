"""Repeating releases with simulated noise, and scoring their intervals and errors against the truth."""
