"""A spec whose one product is a query."""

import hashlib
from collections.abc import Iterable, Sequence
from decimal import MAX_PREC, Context, Decimal

from sqlglot import exp

from veilpress.mechanisms.query.relation import DATASET
from veilpress.products.query.kind import datasets_of
from veilpress.products.query.statement import understand
from veilpress.products.query.syntax import parse, refusal
from veilpress.spec.budget import CostSpec
from veilpress.spec.columns import Column, Dimension
from veilpress.spec.dataset import Spec
from veilpress.spec.products.query import QuerySpec

PRODUCT = "query"

_DELTA = Decimal("1e-9")
_EXACT = Context(prec=MAX_PREC)


def with_query(
    spec: Spec,
    sql: str,
    *,
    rho: Decimal | None = None,
    epsilon: Decimal | None = None,
    delta: Decimal | None = None,
    max_rows: int | None = None,
    others: Sequence[Spec] = (),
) -> Spec:
    """The spec of the snapshot that is measured. The columns of other datasets are in it as `<dataset>.<column>`."""
    select = parse(sql)
    named = {table.name.lower() for table in select.find_all(exp.Table)}
    joined = {other.name: other.columns for other in others if other.name in named}
    for other in (each for each in others if each.name in joined and each.unit is None and spec.unit is None):
        if (other.unit_spelling or "usual") != (spec.unit_spelling or "usual"):
            raise refusal(
                f'The units of "{spec.name}" and "{other.name}" have different spellings, so one unit could be two '
                "in a join. Give both the same spelling."
            )
    datasets = datasets_of(spec, joined)
    measured = understand(select, datasets).measured
    for dataset in datasets:
        for name, column in dataset.columns.items():
            if dataset.prefix + name in measured.columns and isinstance(column, Dimension) and column.each_of:
                raise refusal(
                    f'"{name}" has several codes in a row, which only tables can use. Declare a dimension whose source '
                    "is one column of its each_of."
                )
    if PRODUCT in spec.products:
        raise refusal(f'Queries are charged as the product "{PRODUCT}", and the spec has one. Rename it.')
    if epsilon is not None and measured.needs_delta:
        raise refusal(f"The query needs {measured.needs_delta}, which has a δ. Give --rho in place of --epsilon.")
    product = QuerySpec(
        kind="query",
        sql=sql,
        meaning=measured.digest,
        columns=(*measured.columns, *([DATASET] if joined else [])),
        others=joined,
        cost=CostSpec(rho=rho if epsilon is None else _EXACT.multiply(_EXACT.power(epsilon, 2), Decimal("0.5"))),
        epsilon=epsilon and epsilon.normalize(_EXACT),
        delta=(delta or _DELTA).normalize(_EXACT) if measured.needs_delta else Decimal(0),
        max_rows=None if spec.unit == "row" else max_rows,
    )
    added: dict[str, Column] = {}
    for dataset in datasets[1:]:
        added[DATASET] = Dimension(role="dimension", codes=tuple(each.name for each in datasets))
        for name, column in dataset.columns.items():
            if dataset.prefix + name in measured.columns:
                codes = dataset.code_lists.get(name)
                plain = Dimension(role="dimension", codes=codes.codes) if codes else column
                added[dataset.prefix + name] = plain.model_copy(update={"source": None, "derive": None})
    if clash := added.keys() & spec.columns.keys():
        raise refusal(f'A join needs the name "{min(clash)}", and the spec has such a column. Rename it.')
    # Only plain totals can run on a cluster.
    engine = "local" if joined or measured.needs_delta else spec.engine
    return spec.changed(columns=spec.columns | added, products={PRODUCT: product}, engine=engine)


def query_of(spec: Spec) -> QuerySpec:
    product = spec.products[PRODUCT]
    assert isinstance(product, QuerySpec)
    return product


def share_of(derived: Spec, dataset: Spec) -> Spec:
    """The spec by which one of a join's datasets is read. Its plan is that join's alone, and it costs nothing."""
    query, prefix = query_of(derived), "" if dataset.name == derived.name else f"{dataset.name}."
    own = tuple(name for name in dataset.columns if prefix + name in query.columns)
    meaning = hashlib.sha256(f"{derived.plan(PRODUCT)} {dataset.name}".encode()).hexdigest()
    product = query.model_copy(update={"columns": own, "meaning": meaning})
    return dataset.changed(products={PRODUCT: product}, engine="local")


def with_extracts(derived: Spec, extracts: Iterable[str]) -> Spec:
    """A join's plan names the rows of all its datasets."""
    return derived.changed(products={PRODUCT: query_of(derived).model_copy(update={"extracts": tuple(extracts)})})
