"""Rows for one named recipient: pseudonymised, generalised, and outside the promise of differential privacy.

`columns` codes the snapshot's values. `lattice` or `mondrian` generalises them until the `requirements` hold.
`intersection` checks the result against the `footprints` of the recipient's earlier releases. `kind` joins these up.

A class is the rows that share all their released quasi-identifiers.
"""
