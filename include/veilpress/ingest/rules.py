"""A spec's lists of codes, aliases and conditions, prepared for reading an extract."""

from collections.abc import Sequence

import pyarrow as pa

from veilpress.errors import UsageError
from veilpress.ingest import needs
from veilpress.ingest.codes import CodeLookup, Renaming, forms_of
from veilpress.ingest.membership import Membership
from veilpress.spec.columns import Dimension
from veilpress.spec.dataset import Spec
from veilpress.spec.periods import Period
from veilpress.text import Spelling, units
from veilpress.text.spelling import strings


class Rules:
    """What is prepared once from the spec's lists, for all batches."""

    def __init__(self, spec: Spec, period: Period | None) -> None:
        self.spec, self.period = spec, period
        forms = forms_of(spec.source)
        self.lookups = {name: CodeLookup(each.codes, forms=forms) for name, each in spec.code_lists.items()}
        self.renamings: dict[str, Renaming] = {}
        self.ranges = {}
        for name, column in spec.columns.items():
            if self.is_id(name):
                old, new = (self.ids(name, strings(ids)).to_pylist() for ids in (column.recode, column.recode.values()))
                self.renamings[name] = Renaming(_aliases(name, old, new), forms=())
            else:
                self.renamings[name] = Renaming(column.recode, spec.written_codes(name), forms)
            if isinstance(column, Dimension) and column.derive and column.derive.ranges:
                self.ranges[name] = column.derive.code_ranges(name, column.encoding)
        compared = [each for condition in needs.conditions(spec) for choice in condition for each in choice.items()]
        asked_for = {(name, comparison.one_of) for name, comparison in compared}
        self.memberships = {
            (name, codes): Membership(spec, name, codes, only_excludes=(name, codes) not in asked_for)
            for name, comparison in compared
            for codes in (comparison.one_of, comparison.not_in)
            if codes is not None
        }

    def is_id(self, name: str) -> bool:
        return name in self.spec.columns and self.spec.columns[name].role in ("unit", "identifier")

    def spelling(self, name: str) -> Spelling | None:
        return self.spec.unit_spelling if self.spec.columns[name].role == "unit" else "usual"

    def ids(self, name: str, written: pa.Array) -> pa.Array:
        """Ids that the spec names, as the extract's are spelt."""
        return units.in_spelling(written, self.spelling(name))


def _aliases(column: str, old: Sequence[str], new: Sequence[str]) -> dict[str, str]:
    """Chains are followed to their end, or one unit would be left under two ids."""
    steps = {alias: target for alias, target in zip(old, new, strict=True) if alias != target}
    ends = {}
    for alias, target in steps.items():
        seen = {alias}
        while target in steps:
            if target in seen:
                raise UsageError(f"The aliases under columns.{column}.recode run in a circle. Lead them to one id.")
            seen.add(target)
            target = steps[target]
        ends[alias] = target
    return ends
