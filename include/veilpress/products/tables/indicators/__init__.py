"""Figures that are worked out from a product's noisy tables, at no cost. docs/indicators.md has the formulas.

A `plan` is what the spec and its `populations` say about one indicator. `sources` gives a table's figures as
`operands`, in this period and in the year's others. `working` picks the rows and combines them, and `layout` makes the
indicator's table.
"""
