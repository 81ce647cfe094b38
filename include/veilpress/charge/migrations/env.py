"""Run by Alembic, inside the transaction that holds the ledger's lock."""

from alembic import context

given = context.config.attributes
context.configure(connection=given["connection"], version_table=given["version_table"])
context.run_migrations()
