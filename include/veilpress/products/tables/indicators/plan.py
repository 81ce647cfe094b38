"""All that the spec and its public files say about one indicator."""

import hashlib
import json
import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from veilpress.arrays import Floats, Integers
from veilpress.errors import UsageError
from veilpress.products.tables.indicators.populations import PopulationFile
from veilpress.products.tables.plan import TablePlan
from veilpress.spec.periods import Period
from veilpress.spec.products.indicators import IndicatorSpec
from veilpress.spec.products.tables import COUNTS, WHOLE_COUNTS

COLUMNS = ("value", "value_low", "value_high", "value_flag")


class Compared(NamedTuple):
    """The two groups of a ratio, a difference or a gap."""

    dimension: str
    step: int
    """How far above the dimension's codes they are: 0, or more for a parent."""
    groups: tuple[int, int]
    """As `Cube.parents` numbers them."""


@dataclass(frozen=True)
class IndicatorPlan:
    table: TablePlan
    name: str
    period: Period

    @property
    def spec(self) -> IndicatorSpec:
        return self.table.product.indicators[self.name]

    @property
    def statistics(self) -> list[str]:
        return [name for name in (self.spec.statistic, self.spec.divided_by) if name]

    @property
    def is_due(self) -> bool:
        """A year's figure belongs to the year's last period."""
        return not self.spec.over or self.period == self.period.year[-1]

    @property
    def consumed(self) -> tuple[str, ...]:
        """The table's dimensions that the indicator does not have."""
        if self.spec.standardise:
            return tuple(name for name in self.table.cube.dimensions if name in self.spec.standardise.over)
        return (self.compared.dimension,) if self.compared else ()

    @property
    def keys(self) -> list[str]:
        dimensions = self.table.cube.dimensions.items()
        return [key for name, codes in dimensions if name not in self.consumed for key in (name, *codes.parents)]

    @property
    def most_rows(self) -> int:
        steps = (each for name, each in self.table.cube.parents.items() if name not in self.consumed)
        return math.prod(sum(int(group.max()) + 1 for group in each) for each in steps)

    @cached_property
    def compared(self) -> Compared | None:
        if self.spec.comparison is None:
            return None
        (_, column, wanted), cube = self.spec.comparison, self.table.cube
        levels = {
            key: (name, step, texts)
            for name, codes in cube.dimensions.items()
            for step, (key, texts) in enumerate({name: codes.codes, **codes.parents}.items())
        }
        if column not in levels:
            raise self.fault(f'compares codes of "{column}", which {self._the_table} lacks. It has: {_few(levels)}.')
        dimension, step, texts = levels[column]
        if step and (not self.table.table.roll_ups or dimension in self.table.overlapping):
            raise self.fault(f'compares codes of "{column}", for which the table has no roll-ups. Put it in "by".')
        groups: list[int] = []
        for code in wanted:
            found = set(cube.parents[dimension][step][np.array(texts) == code].tolist())
            if not found:
                raise self.fault(f'compares "{code}", which is no code of "{column}". Those are: {_few(texts)}.')
            if len(found) > 1:
                raise self.fault(
                    f'compares "{code}", which names several groups of "{column}". Give each its own code.'
                )
            groups += found
        return Compared(dimension, step, (groups[0], groups[1]))

    @cached_property
    def population(self) -> Floats:
        """With an axis for each of the table's dimensions, of length 1 for those of `same_population`."""
        assert self.spec.population is not None
        cube, same = self.table.cube, self.spec.same_population
        dividing = {name: codes for name, codes in cube.dimensions.items() if name not in same}
        if_absent = ", or write same_population: [{}] if each of its codes has the whole population"
        found = self._file(self.spec.population).read(dividing, if_absent, same)
        return found.reshape([1 if name in same else len(codes) for name, codes in cube.dimensions.items()])

    def population_of(self, nodes: Integers) -> Floats:
        cube = self.table.cube
        found = cube.roll(np.broadcast_to(self.population, cube.shape).ravel())[nodes]
        for name, (steps, code) in cube.places(nodes).items():
            if name in self.spec.same_population:  # The roll-up has counted the same people for each of its codes.
                found /= np.array([np.bincount(group)[group] for group in cube.parents[name]])[steps, code]
        return found

    @cached_property
    def standard(self) -> Floats:
        """Each stratum's share of the standard population. A stratum is a combination of the `consumed` codes."""
        assert self.spec.standardise is not None
        dimensions, standard = self.table.cube.dimensions, self.spec.standardise.standard
        if standard == "pooled":
            others = tuple(axis for axis, name in enumerate(dimensions) if name not in self.consumed)
            people = self.population.sum(axis=others)
        else:
            people = self._file(standard).read({name: dimensions[name] for name in self.consumed}, "")
        return np.asarray(people.ravel() / people.sum())

    @property
    def definition(self) -> str:
        """A digest of all that decides the indicator's table, apart from the noisy figures. Paths are no part of it."""
        keys = self.spec.model_dump(
            mode="json", exclude_defaults=True, exclude={"population", "standardise", "encoding"}
        )
        people = self.population.tolist() if self.spec.population else None
        standard = [self.consumed, self.standard.tolist()] if self.spec.standardise else None
        return hashlib.sha256(json.dumps([keys, people, standard], sort_keys=True).encode()).hexdigest()

    def check(self) -> None:
        spec, table = self.spec, self.table
        for name in self.statistics:
            if name not in table.statistics:
                raise self.fault(f'names "{name}", which {self._the_table} lacks. It has: {_few(table.statistics)}.')
        for name in (*(spec.standardise.over if spec.standardise else ()), *spec.same_population):
            if name not in table.cube.dimensions:
                raise self.fault(f'names "{name}", which is not in "by" of {self._the_table}.')
        for key in {key.lower() for key in self.keys} & set(COLUMNS):
            raise self.fault(f'would have two columns named "{key}". Rename the dimension.')
        if spec.divided_by:
            self._check_quotient()
        if spec.over:
            self._check_year()
        if spec.population:
            self._check_rate()

    def fault(self, words: str) -> UsageError:
        return UsageError(f'The indicator "{self.name}" {words}')

    def _check_quotient(self) -> None:
        table, names = self.table, set(self.statistics)
        each_row_a_unit = table.spec.unit == "row"
        if each_row_a_unit and names <= set(WHOLE_COUNTS):
            raise self.fault("divides a count by itself, since each row is a unit.")
        of_rows = names & set(WHOLE_COUNTS if each_row_a_unit else ["rows"])
        # It would read as a mean or a share, and be neither.
        for count, total in product(of_rows, names - set(COUNTS) - set(table.averages)):
            if not is_own_count(table, count):
                cause = "is weighted" if table.weight else "counts each unit once in a cell"
                cure = f'Use "{table.contributions}" in its place' + ', or write "per: row"' * (not table.weight)
                raise self.fault(f'sets "{total}", which {cause}, against "{count}", which counts every row. {cure}.')

    def _check_year(self) -> None:
        if self.period.frequency == "year":
            raise self.fault("has over: year, and the spec's period is a year already. Remove it.")
        for name in self.statistics:
            if name in self.table.averages:
                cure = "For a year's mean or rate, give the table sum and its count, and divide one by the other."
                raise self.fault(f'cannot add up "{name}" over a year, since only totals add up. {cure}')
            if not adds_up_over_time(self.table, name):
                cure = "Use rows, or weighted, sum or bins with per: row."
                raise self.fault(f'cannot add up "{name}" over a year: a unit would count once for each period. {cure}')

    def _check_rate(self) -> None:
        spec = self.spec
        if spec.statistic in self.table.averages:
            raise self.fault(f'divides "{spec.statistic}" by a population, and only a count or a sum makes a rate.')
        for name in set(self.consumed) & set(spec.same_population):
            raise self.fault(f'is standardised over "{name}", which has the same population. Remove it from one list.')
        for name in set(self.consumed) & set(self.table.overlapping):
            raise self.fault(f'cannot be standardised over "{name}", since a row may be in several of its groups.')
        peopled = self.population > 0
        if spec.standardise:
            axes = [axis for axis, name in enumerate(self.table.cube.dimensions) if name in self.consumed]
            by_stratum = np.moveaxis(peopled, axes, range(len(axes))).reshape(len(self.standard), -1)
            if not by_stratum[self.standard > 0].any(axis=1).all():
                raise self.fault(
                    "has a standard with people in a group in which the population has none. Merge groups."
                )

    def _file(self, path: str) -> PopulationFile:
        return PopulationFile(self.table.spec, self.period, self.name, path, self.spec.encoding, bool(self.spec.over))

    @property
    def _the_table(self) -> str:
        return f'the table "{self.table.name}"'


def adds_up_over_time(table: TablePlan, column: str) -> bool:
    """Whether it is a total of rows. A row is in one period alone, and a unit may be in all of them."""
    one, statistic = table.resolve(column)
    return column not in table.averages and (table.spec.unit == "row" or one.counted(statistic) != "units")


def is_own_count(table: TablePlan, column: str) -> bool:
    """Whether it counts just what the table's sums and bins are taken over."""
    return column == table.contributions or (table.spec.unit == "row" and not table.weight and column in WHOLE_COUNTS)


def _few(names: Iterable[str], most: int = 12) -> str:
    listed = list(dict.fromkeys(names))
    return ", ".join(listed[:most]) + (" and others" if len(listed) > most else "") or "none"
