"""FROM, JOIN and WHERE. A join is taken only in a form whose effect on one unit can be bounded.

- With a code list: it adds public columns to each row, and no rows.
- On the unit: a unit's joined rows come from its own rows alone, and are bounded together.
- On anything else: only where each row is a unit, by elastic sensitivity.
"""

from collections.abc import Iterator, Sequence

from sqlglot import exp

from veilpress.mechanisms.query.expressions import Call, Code, Compare, Number, Text, tables_of
from veilpress.mechanisms.query.relation import MOST_TABLES, Relation
from veilpress.products.query.binding import Binder, conjuncts, presence
from veilpress.products.query.scope import Dataset, Scope, Unit, Value, choices, list_values
from veilpress.products.query.syntax import refusal
from veilpress.spec.code_lists import CodeList


class FromClause:
    """The tables of a query. The first of `datasets` is the one that is charged."""

    def __init__(self, select: exp.Select, datasets: Sequence[Dataset]) -> None:
        self.scope = Scope()
        self.binder = Binder(self.column)
        self._datasets = datasets
        self._used: list[int] = []
        self._conditions: set[Number] = set()
        self._keys: list[tuple[Number | Text, Number | Text]] = []
        if not (start := select.args.get("from_")):
            raise refusal(f"The query needs FROM {datasets[0].name}.")
        self._add(start.this)
        for join in select.args.get("joins") or ():
            self._join(join)
        if where := select.args.get("where"):
            self._conditions.update(conjuncts(self.binder.number(where.this)))
        if 0 not in self._used:
            raise refusal(f'The query does not read "{datasets[0].name}". Give the spec of a dataset that it reads.')

    @property
    def relation(self) -> Relation:
        return Relation(tuple(self._used), tuple(sorted(self._conditions, key=repr)), tuple(self._keys))

    def column(self, node: exp.Expr) -> Value | None:
        return self.scope.find(node) if isinstance(node, exp.Column) else None

    def _add(self, table: exp.Expr) -> None:
        names = [dataset.name for dataset in self._datasets]
        if (name := table.name.lower()) not in names or not isinstance(table, exp.Table):
            raise refusal(
                f'There is no dataset "{table.name}". {choices(name, names)} A code list can only be joined to a '
                "dataset, and another dataset needs --with and its spec."
            )
        dataset = self._datasets[names.index(name)]
        if dataset.has_unit != self._datasets[0].has_unit:
            raise refusal(f'Each row is a unit in only one of "{name}" and "{names[0]}", so they cannot be joined.')
        if len(self._used) == MOST_TABLES:
            raise refusal(f"A query joins at most {MOST_TABLES} tables, besides code lists.")
        self.scope.add(table.alias_or_name, dataset.values(len(self._used)))
        self._used.append(names.index(name))

    def _join(self, join: exp.Join) -> None:
        name, alias, tests = join.this.name.lower(), join.this.alias_or_name, self._tests(join)
        lists = {key: each for dataset in reversed(self._datasets) for key, each in dataset.list_tables().items()}
        if name in lists and all(name != dataset.name for dataset in self._datasets):
            self._join_list(alias, *lists[name], tests)
        else:
            self._add(join.this)
            if self._datasets[0].has_unit:
                self._join_on_unit(alias, tests)
            else:
                self._join_rows(alias, tests)

    def _tests(self, join: exp.Join) -> list[exp.Expr]:
        if on := join.args.get("on"):
            return list(_split(on))
        if not (using := join.args.get("using")):
            raise refusal("A cross join is not allowed in a query. Write JOIN ... ON with an equality.")
        tests: list[exp.Expr] = []
        for name in (each.name for each in using):
            self.scope.find(exp.column(name))
            earlier = next(alias for alias, columns in self.scope.tables.items() if name.lower() in columns)
            tests.append(exp.column(name, earlier).eq(exp.column(name, join.this.alias_or_name)))
            self.scope.merged.add(name.lower())
        return tests

    def _join_list(self, alias: str, column: str, codes: CodeList, tests: list[exp.Expr]) -> None:
        for test, own, other in _equalities(tests):
            named = isinstance(own, exp.Column) and (own.table.lower(), own.name.lower())
            if named == (alias.lower(), column.lower()) and isinstance(key := self.binder.value(other), Code):
                values = list_values(column, codes, key)
                self.scope.add(alias, values)
                found = values[column]
                assert isinstance(found, Code)
                self._conditions.add(Call("not", (Call("is_null", (presence(found),)),)))
                self._require([each for each in tests if each is not test])
                return
        raise refusal(f"Join a code list by its codes: ON {alias}.{column} = a dimension.")

    def _join_on_unit(self, alias: str, tests: list[exp.Expr]) -> None:
        on_unit = [
            (test, own)
            for test, own, other in _equalities(tests)
            if isinstance(self.column(own), Unit) and isinstance(self.column(other), Unit)
            if self.column(own) != self.column(other)
        ]
        if Unit(len(self._used) - 1) not in (self.column(own) for _, own in on_unit):
            raise refusal(
                f'The join with "{alias}" is not on the unit, so one unit\'s rows could change what another adds. '
                "Join on both unit columns. Elastic sensitivity allows other joins only where each row is a unit."
            )
        self._require([each for each in tests if all(each is not test for test, _ in on_unit)])

    def _join_rows(self, alias: str, tests: list[exp.Expr]) -> None:
        table = len(self._used) - 1
        keys = [
            (theirs, own)
            for condition in self._require(tests)
            if isinstance(condition, Call | Compare) and condition.function == "equal"
            for theirs, own in (condition.arguments, condition.arguments[::-1])
            if tables_of(own) == {table} and len(tables_of(theirs)) == 1 and table not in tables_of(theirs)
        ]
        if not keys:
            raise refusal(f'The join with "{alias}" needs an equality between one of its columns and an earlier one.')
        # The other equalities only filter. A key without a code list has more values, so a lower frequency.
        self._keys.append(min(keys, key=lambda pair: (isinstance(pair[1], Code), repr(pair))))

    def _require(self, tests: list[exp.Expr]) -> list[Number]:
        conditions = [part for test in tests for part in conjuncts(self.binder.number(test))]
        self._conditions.update(conditions)
        return conditions


def _split(condition: exp.Expr) -> Iterator[exp.Expr]:
    if isinstance(condition := condition.unnest(), exp.And):
        yield from _split(condition.this)
        yield from _split(condition.expression)
    else:
        yield condition


def _equalities(tests: list[exp.Expr]) -> Iterator[tuple[exp.Expr, exp.Expr, exp.Expr]]:
    """Each equality with its sides, both ways round."""
    for test in tests:
        if isinstance(test, exp.EQ):
            yield test, test.this, test.expression
            yield test, test.expression, test.this
