"""What follows from a spec's linked columns: which periods a release reads, and what readers must be told."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import permutations

from veilpress.spec.columns import Column, Dimension, Measure
from veilpress.spec.conditions import Condition
from veilpress.spec.levels import column_behind
from veilpress.spec.links import FLOWS, Link
from veilpress.spec.periods import Frequency, Period
from veilpress.spec.products.base import ProductSpec
from veilpress.spec.products.query import QuerySpec
from veilpress.spec.products.tables import TablesSpec


@dataclass(frozen=True)
class Linked:
    """Some linked columns, by name: those that a table, a product or a run rests on."""

    links: Mapping[str, Link]

    def __bool__(self) -> bool:
        return bool(self.links)

    def __or__(self, other: "Linked") -> "Linked":
        return Linked({**self.links, **other.links})

    @property
    def looks_back(self) -> bool:
        return any(each.followed for each in self.links.values())

    @property
    def counts_leavers(self) -> bool:
        return any(each.counts_leavers for each in self.links.values())

    @property
    def is_cut_short(self) -> bool:
        return any(each.readmission and each.readmission.cut_short for each in self.links.values())

    def other_periods(self, period: Period) -> tuple[Period, ...]:
        offsets = {offset for each in self.links.values() for offset in each.offsets(period)}
        return tuple(map(period.shifted, sorted(offsets)))

    def months_ahead(self, frequency: Frequency) -> int:
        """How far beyond its own period a release reads."""
        period = Period(0, frequency)
        return max(each.first_month for each in (period, *self.other_periods(period)))

    def meanings(self, period: Period) -> dict[str, str]:
        """For readers."""
        return {name: _meaning(link, period) for name, link in self.links.items()}


@dataclass(frozen=True)
class Linkage:
    columns: Mapping[str, Column]
    made: Mapping[str, list[str]]
    """For each column, the other columns of the spec that it is made from."""
    where: Condition | None

    def of_column(self, name: str) -> Linked:
        column = self.columns.get(name := column_behind(name, self.columns))
        if column and column.calculation and column.calculation.link:
            return Linked({name: column.calculation})
        return self._of_all(self.made.get(name, ()))

    def of(self, names: Iterable[str]) -> Linked:
        """What the rows and values of these columns rest on, `source.where` included."""
        return self._of_all([*names, *(name for choice in self.where or () for name in choice if self._is_late(name))])

    @property
    def early_where(self) -> Condition | None:
        """`source.where` without what it asks of linked columns. It settles which rows are linked."""
        choices = [{name: each[name] for name in each if not self._is_late(name)} for each in self.where or ()]
        return tuple(choices) if choices and all(choices) else None

    def gaps(self, used: Linked) -> frozenset[str]:
        """The columns that have no value in some rows by design: linked ones, and for a leaver every measure."""
        lacking = (name for name, each in self.columns.items() if used.counts_leavers and isinstance(each, Measure))
        return frozenset((*lacking, *filter(self.of_column, self.columns)))

    def check(self, products: Mapping[str, ProductSpec], row_is_unit: bool) -> None:
        for name, column in self.columns.items():
            if column.calculation and column.calculation.link and (fault := self._fault(name, row_is_unit)):
                raise ValueError(f"columns.{name}.derive.{column.calculation.link}: {fault}")
        for name, product in products.items():
            for title, table in product.tables.items() if isinstance(product, TablesSpec) else ():
                if fault := self._skewed(table.measures):
                    raise ValueError(f"products.{name}.tables.{title}: {fault}")
        used = self.of(name for product in products.values() for name in product.reads())
        if used.counts_leavers and not self.of(()).looks_back:
            for name, product in products.items():
                self._keep_leavers_out(name, product)

    def _fault(self, name: str, row_is_unit: bool) -> str | None:
        column = self.columns[name]
        link = column.calculation
        assert link
        if row_is_unit:
            return 'where each row is a unit, this would compare units; give the column of ids "role: unit"'
        for each in link.followed.id if link.followed else ():
            if each not in self.columns or self.columns[each].role not in ("unit", "identifier"):
                return f'the id "{each}" must be a column of the spec; add it as {each}: {{role: identifier}}'
        for each in link.measures:
            if not isinstance(self.columns.get(each), Measure):
                return f'"{each}" must be a column with the role measure'
        for other, made in ((key, each.calculation) for key, each in self.columns.items()):
            one, two = link.followed, made and made.followed
            if one and two and set(one.id) == set(two.id) and one.main != two.main:
                return f'"{other}" follows the same id, so give both the same main, or they would choose different rows'
        named = [*self.made[name], *link.measures, *filter(None, [link.first, link.latest])]
        if self._of_all(named):
            return "it cannot read a column that is itself made from other rows"
        bands = isinstance(column, Dimension) and column.derive and column.derive.bands
        if link.flow and (bands or not isinstance(column, Dimension) or column.codes or column.hierarchy):
            return "this makes a dimension with codes of its own; for a measure, use hire or leaver"
        if link.compared and isinstance(column, Dimension) and not bands:
            return "this is a number, so give the column the role measure, or bands"
        return None

    def _skewed(self, measures: tuple[str, ...]) -> str | None:
        """A table's measures share their rows. Among stayers alone, the rates of hires and of leavers are 0."""
        having = {name: self._flows_with(name) for name in measures}
        for name, other in permutations(measures, 2):
            if self.of_column(name).looks_back and (lost := having[name] - having[other]):
                return (
                    f'a row that lacks "{other}" is left out, so "{name}" would have no {min(lost)}s; give it a table '
                    "of its own"
                )
        return None

    def _flows_with(self, measure: str) -> set[str]:
        """Those that can have a value."""
        links = [each for each in self.of_column(measure).links.values() if each.followed]
        has_hires = all(each.flow or each.hire for each in links)
        has_leavers = bool(links) and all(each.counts_leavers for each in links)
        return {flow for flow, has in zip(FLOWS, (has_hires, True, has_leavers), strict=True) if has}

    def _keep_leavers_out(self, name: str, product: ProductSpec) -> None:
        """Leavers' rows have codes and no measures, so whatever counts rows by their codes alone would count them."""
        elsewhere = "Or move the flows to a spec of their own, on the same account"
        if isinstance(product, TablesSpec):
            for title, table in product.tables.items():
                if not table.measure and not self._of_all(table.by).looks_back:
                    raise ValueError(
                        f"products.{name}.tables.{title}: this spec counts leavers, and the table would count them "
                        f"as present. Give it a measure, which leavers lack, or put the flow in by. {elsewhere}"
                    )
        elif not isinstance(product, QuerySpec):  # A query gets leavers only if it names them.
            raise ValueError(
                f"products.{name}: this spec counts leavers, and a product of the kind {product.kind} would take them "
                f"as present. Move it. {elsewhere}"
            )

    def _is_late(self, name: str) -> bool:
        """Whether a condition on this name is about a linked column, and not about the extract's of the same name."""
        column = self.columns.get(name)
        is_extracts = column is not None and column.calculation is not None and name in column.calculation.inputs
        return column is not None and not is_extracts and bool(self.of_column(name))

    def _of_all(self, names: Iterable[str]) -> Linked:
        return Linked({base: link for name in names for base, link in self.of_column(name).links.items()})


def _meaning(link: Link, period: Period) -> str:
    if stays := link.readmission:
        later = stays.later_periods(period)
        followed = (
            f"Stays were followed to the end of {period.shifted(later)}."
            if later
            else f"It is cut short: stays that ended in the last {stays.within_days} days of {period} are left out, "
            "and a readmission that the period's own records do not list is missed."
        )
        transfer = f"within {stays.transfer_days} days of" if stays.transfer_days else "by the day of"
        return (
            f"1 if another stay began within {stays.within_days} days of the discharge, and 0 if not. A stay that "
            f"began {transfer} a discharge is a transfer, and only the last of such a spell counts. {followed}"
        )
    if not link.followed:
        end = "first" if link.first else "latest"
        return f"1 for a unit's {end} row of {period} by {link.first or link.latest}, and 0 for its others."
    before, who = period.shifted(-1), " and ".join(link.followed.id)
    what = {
        "flow": f"A hire is in {period} and not in {before}, a stayer in both, and a leaver in {before} alone.",
        "hire": f"Of those in {period}, 1 for whoever was not in {before}, and 0 for the others.",
        "leaver": f"Of those in {before}, 1 for whoever is not in {period}, and 0 for the others.",
        "growth": f"For those in both periods, {link.compared} in {period} divided by that in {before}, less 1.",
        "previous": f"For stayers and leavers, {link.compared} in {before}.",
    }[link.link or ""]
    leavers = f" A leaver has the codes of {before}, and no measure of {period}." * link.counts_leavers
    return f"{what} Each {who} counts once, and is followed within its unit alone.{leavers}"
