"""What a page says round a table's figures. What each column means comes with the table."""

import re
from collections.abc import Mapping
from itertools import groupby
from typing import Any

from veilpress.formats.flags import flag_columns
from veilpress.publish.result import Figure, Table
from veilpress.spec.dataset import Spec
from veilpress.spec.periods import Period
from veilpress.spec.readers import as_title, in_a_sentence

_COUNTS = ("units", "distinct_units", "rows", "weighted", "bin")
_LEADING = ("quantile", "mean")
"""The figures that most readers come for."""
_KEYWORDS = {"quantile": "typical", "mean": "average", "sum": "total", "bin": "histogram distribution", "rate": "rate"}
_SHARES = {50: "half", 80: "four fifths"}
_SENTENCE_END = re.compile(r"(?<=[^A-Z]\.) (?=[A-Z])")
_NOT_A_CAVEAT = re.compile(r"(The data files hold|A total counts each|If these are a survey's weights).*")
"""The first is about the files. The page has its own words for the others, where they apply."""


def period_in_words(period: Period) -> str:
    """A quarter is not given as months, since it may be one of a financial year."""
    year, month = divmod(period.first_month, 12)
    if period.frequency == "quarter":
        return f"quarter {month // 3 + 1} of {year}"
    return f"{period.first_day:%B} {year}" if period.frequency == "month" else str(year)


def why_absent(spec: Spec, method: Mapping[str, Any], table: str) -> tuple[str, str]:
    """A heading and a reason, for a cell of the code lists that has no row."""
    minimum, unit = method.get("min_units"), spec.unit_noun
    if table in method.get("indicators", {}) or not minimum:
        small = f" It needs figures that are not published, such as those of fewer than {minimum} {unit.many}."
        return "Not published", "This release has no figure for this group." + small * bool(minimum)
    is_strict = method.get("min_units_rule") == "strict"
    sure = "almost surely has" if is_strict else "is estimated to have"
    reason = f"To protect each {unit.one}, a group is published only if it {sure} at least {minimum:,} {unit.many}."
    reason += " The count is noisy, so groups well above that can be left out too." * is_strict
    if method.get("tables", {}).get(table, {}).get("smallest_rows_left_out"):
        reason += " This table is so large that the smallest of those were left out too."
    return "Too small to publish", reason


def figures_in_words(spec: Spec, table: Table) -> list[dict[str, Any]]:
    """The figures to choose from, the first being the one to show. Bins are among them only if there is no other.

    Of those that fit a search equally, the one with the lowest `rank` is shown.
    """
    figures = _figures(table)
    names = [name for name in figures if figures[name].statistic != "bin"] or list(figures)

    def prominence(name: str) -> tuple[bool, bool, bool, float, bool]:
        figure, statistic = figures[name], figures[name].statistic
        from_median = abs(figure.level - 0.5) if figure.level else 0.001
        counts_twice = statistic == "units" and "distinct_units" in names
        return bool(figure.divisor), statistic in _COUNTS, statistic not in _LEADING, from_median, counts_twice

    ranks = {name: rank for rank, name in enumerate(sorted(names, key=prominence))}
    listed = sorted(names, key=lambda name: ranks[name] > 0)
    return [_in_words(spec, table, figures, name) | {"rank": ranks[name]} for name in listed]


def histograms_in_words(spec: Spec, table: Table) -> list[dict[str, Any]]:
    bins = {name: figure for name, figure in table.figures.items() if figure.edges}
    found = []
    for measure, group in groupby(bins, lambda name: bins[name].measure):
        names = list(group)
        first, column = bins[names[0]], spec.measures.get(measure or "")
        title = first.measure_title or ""
        if first.per == "unit" and spec.unit != "row":
            title += f" of each {spec.unit_noun.one}'s typical {spec.row_noun.one}"
        edges = [pair for name in names if (pair := bins[name].edges)]
        again = _counted_again(spec, table, first)
        found.append(
            {
                "measure": measure,
                "title": f"How {in_a_sentence(first.measure_title or '')} is spread",
                "counted": f"Number of {first.measured_in}",
                "as_total": {"counted": f"Number of {first.measured_in}, {again}"} if again else None,
                "axis_title": ", ".join(filter(None, (title, column.measured_in if column else None))),
                "percent": bool(column and column.is_share),
                "edges": [*(low for low, _ in edges), edges[-1][1]],
                "bins": [_format(spec, table, name, bins[name]) for name in names],
            }
        )
    return found


def _figures(table: Table) -> dict[str, Figure]:
    """A column that the product did not describe is still a figure if it has an interval."""
    names = table.data.column_names
    with_interval = (name for name in names if {f"{name}_low", f"{name}_high"} <= set(names))
    found = {name: Figure(as_title(name), name) for name in with_interval if not name.endswith("_change")}
    return dict(table.figures) or (found if table.keys or flag_columns(names) else {})


def _format(spec: Spec, table: Table, name: str, figure: Figure) -> dict[str, Any]:
    """`as_total` has the words that are different in a roll-up row."""
    shown = ("title", "measure", "measured_in", "decimals", "percent")
    found = {"column": name} | {key: getattr(figure, key) for key in shown}
    if again := _counted_again(spec, table, figure):
        unit = spec.unit_noun
        meaning = (
            f"This adds up the smaller groups, so the same {unit.one} can count several times. "
            f"There may be far fewer different {unit.many}."
        )
        found["as_total"] = {"title": f"{figure.title}, {again}", "meaning": meaning, "in_totals": ""}
    return found


def _counted_again(spec: Spec, table: Table, figure: Figure) -> str | None:
    """For a count of units that a roll-up adds up over its cells: "counted once for each occupation and state"."""
    counts_units = figure.statistic == "units" or (figure.statistic == "bin" and figure.per == "unit")
    titles = [in_a_sentence(table.titles.get(key) or as_title(key)) for key in table.keys if key not in table.parents]
    if not (counts_units and titles) or spec.unit == "row":
        return None
    return "counted once for each " + " and ".join(filter(None, (", ".join(titles[:-1]), titles[-1])))


def _in_words(spec: Spec, table: Table, figures: Mapping[str, Figure], name: str) -> dict[str, Any]:
    figure, unit = figures[name], spec.unit_noun
    meaning, *notes = _SENTENCE_END.split(table.descriptions.get(name, ""))
    notes = [note for note in notes if note != f"In {figure.measured_in}." and not _NOT_A_CAVEAT.fullmatch(note)]
    is_count = figure.statistic in _COUNTS
    certainty = "The margin of error holds the true figure 9 times in 10."
    if figure.weighted:
        certainty = (
            f"The margin of error holds the figure of the collected {spec.row_noun.many} 9 times in 10. "
            "If they are a survey's, it does not cover the sampling error, which can be much larger."
        )
    if figure.measure_title and figure.statistic in _LEADING and not figure.percent:
        certainty += f" It is not the range of {in_a_sentence(figure.measure_title)}."
    is_pooled = figure.per == "unit" and spec.unit != "row"
    keywords = (figure.measure, _KEYWORDS.get(figure.statistic), "number" * is_count, "rate share" * figure.percent)
    return _format(spec, table, name, figure) | {
        "keywords": " ".join(filter(None, keywords)),
        "meaning": meaning,
        "caveat": " ".join(notes),
        "in_totals": f"In a total, each {unit.one} counts once for every group in which it appears." * is_pooled,
        "certainty": certainty,
        "from_zero": is_count or figure.statistic in ("sum", "difference", "gap"),
        "spread": _spread(spec, figures, figure),
    }


def _spread(spec: Spec, figures: Mapping[str, Figure], figure: Figure) -> dict[str, Any] | None:
    """For a central figure, the quantiles on either side that are nearest to the quartiles."""
    if figure.statistic != "mean" and figure.level != 0.5:
        return None
    alike = (name for name, each in figures.items() if (each.measure, each.divisor) == (figure.measure, figure.divisor))
    ranks = {round(100 * level): name for name in alike if (level := figures[name].level)}
    low = min((rank for rank in ranks if rank < 50), key=lambda rank: abs(rank - 25), default=None)
    high = min((rank for rank in ranks if rank > 50), key=lambda rank: abs(rank - 75), default=None)
    if low is None or high is None:
        return None
    many = (spec.unit_noun if figure.per == "unit" else spec.row_noun).many
    share = _SHARES.get(high - low, f"{high - low}%")
    return {
        "columns": [ranks[low], ranks[high]],
        "title": f"The middle {share} of {many}" if low + high == 100 else f"Range for {share} of {many}",
        "meaning": f"About {low}% of {many} are below this range, and {100 - high}% above it.",
    }
