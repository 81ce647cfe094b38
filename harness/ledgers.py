"""A ledger with its stores and key, and short ways to ask it for charges."""

from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import sqlalchemy as sa

from veilpress.charge.cost import Cost
from veilpress.charge.ledger import Ledger
from veilpress.charge.pricing import cost_of
from veilpress.charge.request import ChargeRequest
from veilpress.formats.mirror import mirror_key, verify_mirror
from veilpress.signing.keyring import Keyring
from veilpress.signing.keys import Signer
from veilpress.spec.budget import BudgetSpec, CostSpec
from veilpress.spec.release_id import ReleaseId
from veilpress.stores import open_store

TABLES = ("veilpress_events", "veilpress_totals")


def cap(epsilon, **more):
    return {"epsilon": epsilon, "delta": 1e-6, **more}


def budget(*caps, account="employers", allowance=None):
    """By default, ρ 0.384 in 12 months and ρ 0.836 in all."""
    return BudgetSpec(account=account, caps=caps or (cap(4.5, months=12), cap(7)), allowance=allowance)


def release(period, revision=1, dataset="payroll", product="pay"):
    return ReleaseId.from_path(f"{dataset}/{product}/{period}/r{revision}")


def request(period, rho="0.095", revision=1, dataset="payroll", product="pay", **changes):
    fields = {
        "kind": "tables",
        "budget": budget(),
        "cost": Cost(Fraction(rho)),
        "plan": f"plan of {product}",
        "fingerprint": f"rows of {dataset} in {period}",
        "snapshot": "first snapshot",
    }
    return ChargeRequest(release(period, revision, dataset, product), **fields | changes)


def drawing(period, rho="0.01", allowance="0.6", caps=(), account="employers", takes="0.125", **changes):
    """A request that `takes` a part of an allowance of this ρ, besides its ordinary charge."""
    terms = budget(*caps or [cap(7)], account=account, allowance={"rho": allowance})
    cost = CostSpec(rho=rho, allowance=takes)
    return request(period, budget=terms, cost=cost_of(cost, terms), relative_cost=cost, **changes)


@dataclass
class Site:
    url: str
    folder: Path
    signer: Signer

    @property
    def public(self):
        return open_store(str(self.folder / "public"))

    @property
    def private(self):
        return open_store(str(self.folder / "private"), secret=True)

    def open(self, **parts):
        """The ledger, as another process would see it."""
        given = {"url": self.url, "public": self.public, "private": self.private, "signer": lambda: self.signer}
        return Ledger(**given | parts)

    def mirror(self, account="employers"):
        return verify_mirror(self.public.get(mirror_key(account)), account, Keyring((self.signer.public,)))

    def engine(self):
        return sa.create_engine(self.url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sa.NullPool)

    def sql(self, *statements):
        with self.engine().begin() as connection:
            results = [connection.exec_driver_sql(statement) for statement in statements]
            return results[-1].all() if results[-1].returns_rows else None

    def delete(self):
        if self.url.startswith("sqlite"):
            Path(self.url.removeprefix("sqlite:///")).unlink()
        else:
            self.sql(*(f"DROP TABLE {table}" for table in (*TABLES, "veilpress_version")))

    def back_up(self):
        with self.engine().connect() as connection:
            return {
                table: [dict(row) for row in connection.exec_driver_sql(f"SELECT * FROM {table}").mappings()]
                for table in TABLES
            }

    def restore(self, back_up):
        self.delete()
        self.open().migrate()
        with self.engine().begin() as connection:
            for table, rows in back_up.items():
                if rows:
                    connection.execute(sa.table(table, *map(sa.column, rows[0])).insert(), rows)
