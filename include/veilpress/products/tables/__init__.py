"""Tables of counts, means and quantiles. Everything here works on noisy values. docs/method.md has the formulas.

A `plan` is what the spec says about one table. `table` takes it through these steps, which spend from a `budget`:

1. `survey` finds the rough size of each node of the `cube`, and `suppression` decides which have a row, by `evidence`.
2. `groups` chooses what is measured, `weights` how much of each unit counts, and `losses` measures the rest.
3. `counts`, `means` and `quantiles` give each row a direct estimate, from its own noisy totals. Its interval comes from
   that alone (`errors`). Its value may be shrunk towards other cells and `history` (`pooling`), within the interval.
4. `consistency` and `agreement` make the values add up, within a table and across tables.
5. `layout` and `manifest` turn the `figures` into columns, and say what they estimate.
"""
