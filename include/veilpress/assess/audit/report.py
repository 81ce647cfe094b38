"""The audit's page, and its results for other commands to read."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Any

from veilpress.assess import plots
from veilpress.assess.audit.findings import Audit
from veilpress.assess.confidence import ALARM
from veilpress.assess.reports import Report, ReportSection, ReportTable, Verdict

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def results(audits: Sequence[Audit], quick: bool) -> dict[str, Any]:
    return {
        "passed": all(each.passed for each in audits),
        "quick": quick,
        "confidence": 1 - 2 * ALARM,
        "products": [asdict(each) | {"passed": each.passed} for each in audits],
    }


def report(title: str, audits: Sequence[Audit], quick: bool) -> Report:
    summary = ReportSection(
        "Summary",
        [
            ReportTable(
                ("Product", "Kind", "Result", "ε is at least", "ε claimed", "δ"),
                [(a.product, a.kind, _verdict(a.passed), a.epsilon_lower, a.epsilon_claimed, a.delta) for a in audits],
            ),
            "The real measuring code ran on a made-up extract with real noise. It then ran again with the same noisy "
            "answers, on extracts with one hostile unit more, and the two runs were compared draw by draw.",
            "The same was done from made-up files, with units that are hostile to their readers. The real commands ran "
            "on those files, and their output, their exit codes and the ledger's mirror were compared too.",
            "The lower bound comes from how far the worst unit moved the totals, and from the scale of the real "
            f"sampler's noise. It is too high with a chance of at most {2 * ALARM:g}. An audit can show that a claim "
            "is false, never that it is true.",
        ],
    )
    subtitle = f"A {'quick' if quick else 'full'} audit of the measuring code against what it declares."
    return Report(f"Audit of {title}", subtitle, [summary, *map(_section, audits)], notice="")


def _section(audit: Audit) -> ReportSection:
    checks = ReportTable(("Check", "Result", "Found"), [(c.name, _verdict(c.passed), c.found) for c in audit.checks])
    caption = "How far each hostile unit moved each round's totals. A dot above the line is a fault."
    return ReportSection(audit.product, [checks, plots.plot(partial(_draw_moves, audit), caption, 2.2)])


def _draw_moves(audit: Audit, axes: "Axes") -> None:
    for shares in audit.moved.values():
        colours = [plots.RED if share > 1 else plots.BLUE for share in shares]
        axes.scatter(range(len(shares)), shares, 22, colours, alpha=0.5, linewidths=0)
    axes.axhline(1, color=plots.GREY, linestyle="--", linewidth=1)
    axes.locator_params(axis="x", integer=True, min_n_ticks=1)
    axes.set(xlabel="Round", ylabel="True ÷ declared sensitivity")


def _verdict(passed: bool) -> Verdict:
    return Verdict("passed", "good") if passed else Verdict("failed", "bad")
