"""`kind: model`: a forecast of one measure, as a median with a range.

`survey` finds the sizes and scales to work with. `additive` or `network` learns a score. `ranges` turns it into p10,
p50 and p90, `testing` measures it on the units that were held out, and `stored` is the form in which it is kept.
"""
