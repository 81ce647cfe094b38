"""Which of an extract's columns a spec needs, and as what. It follows from the spec alone."""

from collections.abc import Iterable, Iterator
from datetime import date
from typing import Literal

from veilpress.spec.columns import Dimension
from veilpress.spec.conditions import Condition
from veilpress.spec.dataset import Spec
from veilpress.spec.linkage import Linked
from veilpress.spec.links import Link

Form = Literal["id", "code", "number", "date", "text"]
Need = tuple[str, Form]


def kept(spec: Spec) -> list[str]:
    """The columns of the snapshot, besides the unit."""
    read = {name for product in spec.products.values() for name in product.reads()}
    read |= {name for expectation in spec.validation.expectations for name in expectation.columns}
    names = [
        name
        for name, column in spec.columns.items()
        if column.role in ("dimension", "measure", "weight") or (column.role != "unit" and name in read)
    ]
    return names if names or spec.unit is None else list(spec.columns)[:1]  # A file needs a column to have rows.


def fingerprinted(spec: Spec) -> list[Need]:
    """Cells as the extract has them, so that no code list, bound, product or period bears on the fingerprint."""
    named = [name for name, column in spec.columns.items() if column.role != "identifier"] or list(spec.columns)
    return [need for need in of_columns(spec, named) if need[0] not in period_headers(spec)]


def compared(spec: Spec) -> list[Need]:
    """What two rows of a unit must share to be duplicates."""
    names = spec.source.drop_duplicates
    if isinstance(names, bool):
        names = tuple(spec.columns) if names else ()
    own = [name for name in names if name in spec.columns and spec.columns[name].role != "unit"]
    return [*of_columns(spec, own), *((name, "id") for name in names if name not in spec.columns)]


def headers(spec: Spec) -> list[str]:
    needs = [*fingerprinted(spec), *compared(spec), *of_columns(spec, kept(spec))]
    if spec.unit is None:
        needs += _of_column(spec, spec.unit_name)
    needs += of_condition(spec, spec.source.where)
    return list(dict.fromkeys([*(name for name, _ in needs), *period_headers(spec)]))


def period_headers(spec: Spec) -> list[str]:
    return [name for name, _ in _of_name(spec, spec.source.period_column, "date")]


def conditions(spec: Spec) -> list[Condition]:
    made = [column.calculation for column in spec.columns.values() if column.calculation]
    of_columns = (condition for each in made for condition in (each.flag, *each.link_conditions))
    return [each for each in (spec.source.where, *of_columns) if each]


def linked(spec: Spec, products: Iterable[str] | None = None) -> Linked:
    """The linked columns that are worked out for these products, or for all. The others are left empty."""
    expected = (name for expectation in spec.validation.expectations for name in expectation.columns)
    return spec.linked(spec.products if products is None else products) | spec.linkage.of(expected)


def adds_leavers(spec: Spec, products: Iterable[str] | None = None) -> bool:
    """Only a product calls for their rows. Added for an expectation's sake, they would be counted as present."""
    return spec.linked(spec.products if products is None else products).counts_leavers


def is_only_subtracted(spec: Spec, source: str) -> bool:
    """Whether a column of dates serves for nothing but the days between it and another."""
    made = {name: column.calculation for name, column in spec.columns.items()}
    subtracted = {name for name, each in made.items() if each and each.days}
    others = [name for name in spec.columns if name not in subtracted and not subtracted & set(spec.inputs(name))]
    where = {
        name: each for choice in spec.source.where or () for name, each in choice.items() if name not in subtracted
    }
    uses = [*of_columns(spec, others), *of_condition(spec, (where,))]
    return (source, "date") not in uses and source not in period_headers(spec)


def of_columns(spec: Spec, names: Iterable[str]) -> list[Need]:
    return list(dict.fromkeys(need for name in names for need in _of_column(spec, name)))


def _of_name(spec: Spec, name: str | None, form: Form) -> list[Need]:
    if name is None:
        return []
    return list(_of_column(spec, name)) if spec.is_made(name) else [(name, form)]


def _of_column(spec: Spec, name: str) -> Iterator[Need]:
    column = spec.columns[name]
    if made := column.calculation:
        yield from of_condition(spec, made.flag)
        yield from _of_link(spec, made)
        ends = (made.age.born, made.age.at) if made.age else (made.days.start, made.days.end) if made.days else ()
        for end in ends:
            yield from _of_name(spec, end, "date")
        if pay := made.annual_pay:
            yield from _of_name(spec, pay.pay, "number")
            yield from _of_name(spec, pay.hours, "number")
            yield from _of_name(spec, pay.per_column, "code")
        return
    forms: dict[str, Form] = {
        "unit": "id",
        "identifier": "id",
        "dimension": "code",
        "measure": "number",
        "weight": "number",
    }
    form = forms.get(column.role, "text")
    if isinstance(column, Dimension) and column.derive:
        form = "number" if column.derive.bands else "date" if column.derive.date else form
    for source in column.sources(name):
        yield from _of_name(spec, source, form)


def _of_link(spec: Spec, link: Link) -> Iterator[Need]:
    for name in (*(link.followed.id if link.followed else ()), *link.measures):
        yield from _of_column(spec, name)
    for name in filter(None, (link.first, link.latest)):
        yield from _of_column(spec, name) if name in spec.measures else _of_name(spec, name, "date")
    for name in (link.readmission.admitted, link.readmission.discharged) if link.readmission else ():
        yield from _of_name(spec, name, "date")
    for condition in link.link_conditions:
        yield from of_condition(spec, condition)


def of_condition(spec: Spec, condition: Condition | None) -> Iterator[Need]:
    for choice in condition or ():
        for name, comparison in choice.items():
            limit = next(iter(comparison.limits.values()), None)
            yield from _of_name(
                spec, name, "code" if limit is None else "date" if isinstance(limit, date) else "number"
            )
