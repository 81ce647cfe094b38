"""Tables of counts, means and quantiles. Everything here works on noisy values.

A `plan` is what the spec says about one table. `table` takes it through these steps, which spend from a `purse`:

1. `survey` finds the rough size of each node of the `cube`, and `suppression` decides which have a row.
2. `pieces` chooses what is worth measuring, and how much of a unit's bound each piece gets.
3. `counts`, `averages` and `quantiles` measure the pieces. `clipping` chooses each clip and corrects for it, and
   `pooling` lets pieces lean on each other and on `history`. Quantiles are a `readout` of `curves` along a `ruler`.
4. `layout` turns the `figures` into columns.
"""
