"""What was met while reading. Tallies of the parts of an extract add up to the tally of the whole."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from veilpress.ingest.sketch import Sketch
from veilpress.spec.dataset import Spec
from veilpress.tabular.malformed import ADVICE

FORMAT = 1
EXAMPLES = 10
MOST_DISTINCT = 10_000
"""Of the different unknown values of a column, no more are counted."""

SET_ASIDE = ("no_unit", "no_period", "no_answer", "malformed")
"""Bad rows that do not reach the snapshot. `no_answer`: a cell that `where` needs cannot be read."""
PASSED_OVER = ("other_periods", "filtered", "totals", "duplicates")
"""Rows that do not reach the snapshot, and are not bad."""

Topic = Literal["decimal mark", "day numbers", "zeros", "condition", "id layout"]
Signs = dict[str, str]
"""What cells have shown about a topic, each sign perhaps with an example."""


@dataclass(repr=False)
class CleaningCounts:
    rows: Counter[str] = field(default_factory=Counter)
    """`kept`, `incomplete` (kept, but with a gap), and the reasons above."""
    cells: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By column and what was wrong: `missing`, `unreadable`, `other` or `clamped`."""
    examples: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """By column, common values that could not be read. Under the empty name, malformed lines."""
    distinct: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """By column, all such values, until there are `MOST_DISTINCT`."""
    places: defaultdict[str, list[tuple[str, int]]] = field(default_factory=lambda: defaultdict(list))
    """The file and line of the first bad rows, by reason, or by fault and column as in "missing pay"."""
    signs: defaultdict[tuple[Topic, str], Signs] = field(default_factory=lambda: defaultdict(dict))
    """By topic and column, what may cast doubt on how the extract was read."""
    malformed: Counter[str] = field(default_factory=Counter)
    """The malformed lines, by what is wrong with them."""
    hash: int = 0
    sketch: Sketch = field(default_factory=Sketch)

    @property
    def malformed_advice(self) -> str:
        return ADVICE[max(ADVICE, key=lambda fault: self.malformed[fault])]

    def __iadd__(self, other: "CleaningCounts") -> Self:
        self.rows.update(other.rows)
        self.cells.update(other.cells)
        for name, examples in other.examples.items():
            self.examples[name].update(examples)
        for name, values in other.distinct.items():
            self.distinct[name] |= values
        for cause, places in other.places.items():
            self.places[cause] = (self.places[cause] + places)[:EXAMPLES]
        for subject, signs in other.signs.items():
            self.signs[subject] |= signs
        self.malformed.update(other.malformed)
        self.hash += other.hash
        self.sketch += other.sketch
        return self

    def profile(self, spec: Spec) -> dict[str, Any]:
        """Duplicates are removed last, so they count among the `rows` and their faults among the `bad`."""
        aside = sum(self.rows[reason] for reason in SET_ASIDE)
        return {
            "format": FORMAT,
            "rows": self.rows["kept"] + aside,
            "bad": self.rows["incomplete"] + aside,
            "kept": self.rows["kept"] - self.rows["duplicates"],
            "set_aside": {reason: self.rows[reason] for reason in SET_ASIDE},
            "passed_over": {reason: self.rows[reason] for reason in PASSED_OVER},
            "sketch": self.sketch.as_json(spec, self.rows["kept"] - self.rows["duplicates"]),
            "places": {cause: [list(each) for each in places] for cause, places in self.places.items()},
            "malformed_lines": list(self.examples[""])[:EXAMPLES],
            "malformed_advice": self.malformed_advice,
            "columns": {
                name: {fault: self.cells[name, fault] for fault in ("missing", "unreadable", "other", "clamped")}
                | {"examples": [list(each) for each in self.examples[name].most_common(EXAMPLES)]}
                | {"distinct": min(len(self.distinct[name]), MOST_DISTINCT)}
                for name, column in spec.columns.items()
                if column.role in ("dimension", "measure", "weight")
            },
        }
