"""From a file to its cells, for extracts and code lists alike. It is told what to read, and knows no spec or store.

Invariant: how a row is read depends on that row, the header and the request. Other rows can only have the whole file
refused. Importing the package itself, `request` or `refusal` loads no library.
"""
