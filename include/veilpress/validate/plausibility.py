"""Checks of an extract against its own spec: its bounds, its period's months, and the codes that it asks for."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from veilpress.spec.dataset import Spec
from veilpress.validate.changes import filled, is_enough_to_fill
from veilpress.validate.checks import Check
from veilpress.validate.summary import Summary

_CLAMPED_WARNING = 0.05
"""Beyond this share, the 5th or the 95th percentile may be the bound itself."""
_OTHER_WARNING = 0.5


def bounds(spec: Spec, products: Collection[str], profile: Mapping[str, Any], summary: Summary) -> Iterator[Check]:
    """Of the measures that these products read."""
    read = {name for product in products for name in spec.products[product].reads()}
    most = spec.validation.max_clamped
    for name in (name for name in spec.measures if name in read):
        share = profile["columns"][name]["clamped"] / max(summary.cleaned - summary.gaps[name], 1)
        what, found = f'the share of "{name}" outside its bounds', f"{share:.1%}"
        advice = f"Check its units, such as cents for dollars or months for years, and columns.{name}.bounds."
        said = f'More of "{name}" is outside its bounds than validation.max_clamped allows ({most * 100:g}%).'
        yield Check(what, share, most, found, "refusal", said, advice)
        if _CLAMPED_WARNING < share <= most:
            said = f'Much of "{name}" is outside its bounds, and will be clamped to them.'
            yield Check(f"{what}, for a warning", share, _CLAMPED_WARNING, found, "warning", said, advice)


def coverage(spec: Spec, summary: Summary) -> Iterator[Check]:
    """What can be seen to be missing with no other period to go by."""
    months = summary.months
    if len(months) > 1 and is_enough_to_fill(months, len(months)):
        yield Check(
            "the months without rows",
            len(months) - filled(months),
            0,
            ", ".join(f"{month}: {rows:,}" for month, rows in months.items()),
            "warning",
            f"A month of {summary.period} has no rows, or next to none.",
            "Check that the export covers the whole period.",
        )
    for name, rows in summary.codes.items():
        if summary.filtered and (wanted := _wanted(spec, name)):
            absent = [code for code in wanted if code not in rows]
            yield Check(
                f'the codes of "{name}" that source.where asks for in vain',
                len(absent),
                0,
                ", ".join(absent) or "none",
                "warning",
                f'A code of "{name}" that source.where asks for has no rows.',
                f"If it was renamed, map the new name with columns.{name}.recode.",
            )
        if share := summary.other[name] / summary.cleaned:
            yield Check(
                f'the unknown codes of "{name}"',
                share,
                _OTHER_WARNING,
                f"{share:.1%}",
                "warning",
                f'Most codes of "{name}" are not in its code list, and count as other.',
                f"Check columns.{name}.codes and columns.{name}.recode.",
            )


def _wanted(spec: Spec, name: str) -> list[str]:
    comparisons = (choice[name] for choice in spec.source.where or () if name in choice)
    asked = {code.casefold() for comparison in comparisons for code in comparison.one_of or ()}
    return [code for code in spec.code_lists[name].codes if code.casefold() in asked]
