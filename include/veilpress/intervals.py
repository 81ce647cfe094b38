"""The level of every published interval."""

from statistics import NormalDist

LEVEL = 0.9

Z90 = NormalDist().inv_cdf((1 + LEVEL) / 2)
"""How many standard deviations a normal interval of that level reaches to each side."""
