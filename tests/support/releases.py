"""Releases of made-up tables, charged to a real ledger and published for real, with no extract behind them."""

import hashlib
from dataclasses import replace
from fractions import Fraction

import pyarrow as pa

from veilpress.charge.cost import Cost
from veilpress.charge.request import ChargeRequest
from veilpress.publish.frozen import freeze
from veilpress.publish.releasing import publish_release
from veilpress.publish.result import Result, Table
from veilpress.spec.dataset import Spec
from veilpress.spec.release_id import ReleaseId

PLAN = "9a" * 32


def pay_table(median=50_000.0, name="pay"):
    """Three cells and a roll-up row."""
    columns = {
        "job": ["011", "011", "022", "011"],
        "region": ["north", "south", "north", None],
        "p50": [median, median + 1_000, median + 2_000, median + 500],
    }
    columns |= {"p50_low": [each - 300 for each in columns["p50"]], "p50_high": [each + 300 for each in columns["p50"]]}
    return Table(name, pa.table(columns), ("job", "region"), labels={"job": {"011": "Bakers", "022": "Welders"}})


def flagged_table(total=1_200, flag=None):
    """A sound figure with this flag, one with no upper end, one that was left empty, and one with two flags."""
    columns = {
        "job": ["011", "022", "033", "044"],
        "rows": [total, 5_000, None, 40],
        "rows_low": [total - 100, 4_600, None, 5],
        "rows_high": [total + 100, None, None, 90],
        "rows_flag": [flag, "at_least", "rough", "rough modelled"],
    }
    return Table("staff", pa.table(columns), ("job",), labels={"job": {"011": "Bakers", "022": "Welders"}})


def result_of(*tables, **files):
    return Result("Noise was added to every figure.", {"min_units": 10}, tables or (pay_table(),), files)


def spec_for(release, title="Pay survey"):
    product = {"kind": "tables", "cost": {"rho": 0.001}, "tables": {"pay": {"by": ["job"], "statistics": ["units"]}}}
    return Spec.model_validate(
        {
            "version": 1,
            "name": release.dataset,
            "title": title,
            "period": release.period.frequency,
            "source": {"path": "unused.csv"},
            "columns": {"employer": {"role": "unit"}, "job": {"role": "dimension", "codes": ["011", "022"]}},
            "budget": {"account": "employers", "caps": [{"epsilon": 10, "delta": 1e-6}]},
            "products": {release.product: product},
        }
    )


def fingerprint_of(release):
    return hashlib.sha256(f"{release.dataset} {release.period}".encode()).hexdigest()


def frozen(home, path="pay/tables/2024Q1/r1", result=None, audience="public", title="Pay survey", **charged):
    release = ReleaseId.from_path(path)
    spec, cost = spec_for(release, title), Cost(Fraction(1, 1000))
    request = ChargeRequest(release, "tables", spec.budget, cost, PLAN, fingerprint_of(release), "5b" * 32)
    home.secret("fingerprint")
    home.ledger.charge(replace(request, **charged))
    freeze(home.private, spec, release, audience, result or result_of())
    return release


def published(home, *arguments, **named):
    release = frozen(home, *arguments, **named)
    publish_release(home, release)
    return release


def key_file(home):
    return home.folder / "keys" / "release.pub"


def contents(store):
    return {key: store.get(key) for key in store.keys()}  # noqa: SIM118
