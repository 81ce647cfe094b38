"""One-off questions in SQL: syntax → statement → statistics → presenting. No SQL text gets past `statement`."""
