"""Which products an audit is about."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from decimal import Decimal
from importlib.util import find_spec
from pathlib import Path

from veilpress.assess.audit.file_formats import CSV, FORMATS, PARQUET, FileFormat
from veilpress.errors import UsageError
from veilpress.progress import log
from veilpress.spec.dataset import Spec
from veilpress.spec.loading import load_spec
from veilpress.spec.periods import Period
from veilpress.spec.products.base import MeasuredSpec

_EXAMPLES = Path(__file__).with_name("examples.yaml")


@dataclass(frozen=True)
class Subject:
    name: str
    spec: Spec
    product: str
    quick_formats: Sequence[FileFormat] = FORMATS
    """The files from which a quick audit starts. A full one starts from all."""


@dataclass(frozen=True)
class _Query:
    sql: str
    pure: bool = False
    of_rows: bool = False
    """It needs each row to be a unit."""

    def subject(self, name: str, spec: Spec) -> Subject:
        from veilpress.products.query.deriving import with_query

        if self.of_rows:
            columns = {column: each for column, each in spec.columns.items() if each.role != "unit"}
            columns = {column: each for column, each in columns.items() if not spec.linkage.of_column(column)}
            spec = spec.changed(unit="row", columns=columns, products={"tables": spec.products["tables"]})
        rho, epsilon = (None, Decimal(1)) if self.pure else (Decimal("0.3"), None)
        return Subject(name, with_query(spec, self.sql, rho=rho, epsilon=epsilon), "query")


_TOP = "SELECT region, MODE(job) FROM built_in GROUP BY region"
_QUERIES: Mapping[str, _Query] = {
    "query": _Query("SELECT job, COUNT(DISTINCT employer), SUM(bonus), MEDIAN(pay) FROM built_in GROUP BY job"),
    "query_pure": _Query("SELECT job, COUNT(*), AVG(pay) FROM built_in WHERE bonus > 0 GROUP BY job", pure=True),
    "query_top": _Query(_TOP),
    "query_top_pure": _Query(_TOP, pure=True),
    "query_keys": _Query("SELECT coins, COUNT(*) FROM built_in GROUP BY coins"),
    # Its squares overflow only for a unit whose pay is at the upper bound.
    "query_overflow": _Query("SELECT AVG(CASE WHEN pay > 199999 THEN 1e29 ELSE 1e-150 END) FROM built_in"),
    "query_join": _Query("SELECT COUNT(*) FROM built_in a JOIN built_in b ON a.job = b.job", of_rows=True),
}
_QUICK_FORMATS = {"tables": FORMATS, "bulletin": [PARQUET], "local": [PARQUET], "query_overflow": [CSV]}
"""All the built-in products share the readers and the steps, so a few stand for the rest."""


def choose(path: str | None, product: str | None, sql: str | None = None) -> list[Subject]:
    spec, queries = load_spec(path or _EXAMPLES), {} if path else _QUERIES
    if sql is not None:
        return [_Query(sql).subject("query", spec)]
    names = [*spec.products, *queries]
    if product is not None and product not in names:
        raise UsageError(f'"{spec.name}" has no product "{product}". It has: {", ".join(names)}.')
    chosen = []
    for name in [product] if product else names:
        if name in queries:
            chosen.append(queries[name].subject(name, spec))
        elif not isinstance(spec.products[name], MeasuredSpec):
            log.info("%s is left out: it hands on rows, and makes no claim of differential privacy.", name)
        elif not (path or product) and name == "synthetic" and find_spec("mbi") is None:
            log.info('Synthetic rows are left out: the extra "synthetic" is not installed.')
        else:
            chosen.append(Subject(name, spec, name))
    if not chosen:
        raise UsageError("There is no differentially private product to audit. Name a spec or a product that is one.")
    return chosen if path or product else [replace(s, quick_formats=_QUICK_FORMATS.get(s.name, ())) for s in chosen]


def now(spec: Spec) -> Period:
    """The period whose code lists are audited."""
    return Period.containing(datetime.now(UTC).date(), spec.period)
