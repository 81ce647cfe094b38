"""The trusted core: the only code that turns rows into numbers that may leave. The privacy argument is this folder:

1. `measurer` is the filter. It has `vetting` rebuild each request as plain data, and refuses to pass the charge.
2. `rows` holds whole units, sampled and clamped, so that what follows depends on a unit's own rows alone.
3. One of a closed set of `evaluators` says what each unit would add to a vector whose shape is public.
4. `bounding` shrinks each unit's part to a fixed length, on integers, and sums. An engine adds up the shards.
5. `noise` adds OpenDP's discrete noise, scaled to that length and the request's cost.
6. `rounds` makes each draw happen once, and `round_format` replays it for the same request only.
7. `silence` lets no warning, log line or error say anything about rows on the way.
"""
