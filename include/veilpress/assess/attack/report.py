"""The attacks' page, and their results for other commands to read."""

from collections.abc import Sequence
from fractions import Fraction
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from veilpress.assess import plots
from veilpress.assess.attack.game import CELLS, AttackGame
from veilpress.assess.attack.scoring import BY_CHANCE, Guesses, Outcome, best_success
from veilpress.assess.attack.suite import SuiteResult
from veilpress.assess.guarantee import Guarantee
from veilpress.assess.reports import Block, Cell, Headlines, Points, Report, ReportSection, ReportTable, Verdict
from veilpress.charge.cost import Cost

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_EXACT, _FRESH, _VEILPRESS = _NAMES = ("Exact, with a k rule", "Fresh noise at each rerun", "Veilpress")
_COLOURS = dict(zip(_NAMES, (plots.RED, plots.AMBER, plots.BLUE), strict=True))
_BOUND: dict[str, Any] = {"color": "#1c2330", "linewidth": 1.2, "linestyle": "--", "label": "The ledger's bound"}


def results(game: AttackGame, suite: SuiteResult, simulated: bool) -> dict[str, Any]:
    return {
        "passed": all(each.held for each in suite.outcomes),
        "data": "simulated" if simulated else "extract",
        "product": game.product,
        "attacks": [
            {"name": each.name, "measure": each.measure, "bound": each.bound, "held": each.held, "doubt": each.doubt}
            | {"exact": each.exact.success, "fresh": each.fresh and each.fresh.success}
            | {"veilpress": each.veilpress.success, "guesses": len(each.veilpress.secret)}
            for each in suite.outcomes
        ],
    }


def report(game: AttackGame, suite: SuiteResult, simulated: bool) -> Report:
    estimates = "The attacker's estimate for each target. Where the two colours of a row lie apart, the secret is out."
    details: dict[Outcome, list[Block]] = {
        each: [plots.plot(partial(_draw_estimates, each), estimates, 2.5)] for each in suite.outcomes
    }
    details[suite.averaging] = _averaging(suite)
    curves = "The share of members that are found, for each share of others that are wrongly accused."
    details[suite.membership] = [plots.plot(partial(_draw_errors, suite.membership), curves)]
    data = "simulated payroll" if simulated else "values from the steward's extract"
    return Report(
        f"Attacks on {game.source.title or game.source.name}",
        f'The product "{game.product}", at ρ = {game.rho:.3g} and k = {game.settings.min_units}, on {data}. '
        "Nothing was published or charged.",
        [_summary(suite), *(_section(each, blocks) for each, blocks in details.items()), _method(suite)],
    )


def _against(outcome: Outcome) -> dict[str, Guesses]:
    played = zip(_NAMES, (outcome.exact, outcome.fresh, outcome.veilpress), strict=True)
    return {name: guesses for name, guesses in played if guesses}


def _summary(suite: SuiteResult) -> ReportSection:
    rows: list[Sequence[Cell]] = [
        (
            each.name,
            *each.rates,
            f"{each.bound:.0%}",
            Verdict("held", "good") if each.held else Verdict("broken", "bad"),
        )
        for each in suite.outcomes
    ]
    return ReportSection(
        "Summary",
        [
            "Each attack guesses secrets that are fair coins, so 50% is a blind guess and 100% is full disclosure.",
            plots.plot(partial(_draw_summary, suite), "Secrets guessed right, with 95% intervals."),
            ReportTable(("Attack", *_NAMES, "Bound", "Result"), rows),
            *([BY_CHANCE] if any(each.is_lucky for each in suite.outcomes) else []),
        ],
    )


def _section(outcome: Outcome, details: list[Block]) -> ReportSection:
    low, high = outcome.veilpress.interval
    return ReportSection(
        outcome.name,
        [
            f"{outcome.story} The secret is {outcome.measure}.",
            Headlines(
                {name: f"{guesses.success:.0%}" for name, guesses in _against(outcome).items()}
                | {f"Bound, at ρ = {outcome.rho:.3g}": f"{outcome.bound:.0%}"}
            ),
            *outcome.faults,
            *details,
            f"Against Veilpress there were {len(outcome.veilpress.secret):,} guesses, which put the attack's success "
            f"between {low:.0%} and {high:.0%}. {outcome.doubt or ''}",
        ],
    )


def _averaging(suite: SuiteResult) -> list[Block]:
    attempt, loss = suite.attempt, suite.attempt.charges[-1].loss
    lines = [
        f"A real ledger allowed {len(attempt.charges)} releases, and reports a loss of ε = {loss.epsilon:.3g} at "
        f"δ = {loss.delta:g} for them.",
        f"There were {attempt.retries} retries"
        + ("." if attempt.faults else ", and each gave the same figures again."),
        f"It refused {len(attempt.refusals)} requests. The last time it said: {attempt.refusals[-1]}"
        if attempt.refusals
        else "It refused nothing: the attacker stopped before a cap was reached.",
    ]
    caption = "Success by the number of answers that are averaged. Veilpress's line ends at its last release."
    return [plots.plot(partial(_draw_averaging, suite), caption), Points(lines)]


def _method(suite: SuiteResult) -> ReportSection:
    lines = [
        f"All attacks but that on the whole series are played on a table of {CELLS} cells with the product's "
        "cost, minimum group size and caps. All else favours the attacker: the whole cost goes to the statistic "
        "under attack, nothing is sampled or shrunk, and cells are filled up until they can be shown.",
        "The attack on the whole series is played on the spec's own tables, with made-up rows, and its bound is for "
        "all the releases together.",
        f"Fresh noise is Gaussian, at the same ρ, with no ledger. The attacker averages {suite.reruns:,} reruns.",
        "The bound is the most that any attacker can reach on average, given the ρ that the ledger reports. Changing a "
        "unit's value is a removal and an addition, so there it takes four times that ρ.",
        "A measured rate can pass the bound by chance. It breaks the bound when chance cannot explain it.",
    ]
    return ReportSection("Method", [Points(lines)])


def _percent(axes: "Axes") -> None:
    axes.set(ylim=(0.35, 1.03), ylabel="Guessed right")
    axes.yaxis.set_major_formatter("{x:.0%}")
    axes.axhline(0.5, color=plots.GREY, linewidth=0.8)


def _draw_summary(suite: SuiteResult, axes: "Axes") -> None:
    places = np.arange(len(suite.outcomes))
    for offset, name in enumerate(_NAMES, -1):
        at = np.array([place for place in places if name in _against(suite.outcomes[place])])
        played = [_against(suite.outcomes[place])[name] for place in at]
        success = np.array([each.success for each in played])
        errors = np.abs(np.array([each.interval for each in played]).T - success)
        axes.bar(at + offset / 4, success - 0.5, 0.22, bottom=0.5, color=_COLOURS[name], label=name)
        axes.errorbar(at + offset / 4, success, errors, fmt="none", ecolor="#1c2330", elinewidth=0.8)
    axes.hlines([each.bound for each in suite.outcomes], places + 0.11, places + 0.43, **_BOUND)
    axes.set_xticks(places, [each.name for each in suite.outcomes])
    axes.grid(False, axis="x")
    _percent(axes)


def _draw_estimates(outcome: Outcome, axes: "Axes") -> None:
    played = _against(outcome)
    for line, guesses in enumerate(played.values()):
        for high, colour, label in ((False, plots.GREEN, "Truly low"), (True, plots.PURPLE, "Truly high")):
            shown = guesses.estimate[guesses.secret == high]
            heights = line + (high - 0.5) / 3 + np.linspace(-0.12, 0.12, len(shown))
            axes.scatter(shown, heights, 9, colour, alpha=0.5, linewidths=0, label=None if line else label)
    axes.set_yticks(range(len(played)), list(played))
    axes.set(ylim=(len(played) - 0.5, -0.5), xlabel="Estimate, where 0 is low and 1 is high")


def _draw_averaging(suite: SuiteResult, axes: "Axes") -> None:
    attempt, curve = suite.attempt, suite.fresh_success
    releases = range(1, len(attempt.charges) + 1)
    axes.plot(list(curve), [suite.averaging.exact.success] * len(curve), color=_COLOURS[_EXACT], label=_EXACT)
    axes.plot(list(curve), list(curve.values()), color=_COLOURS[_FRESH], label=_FRESH)
    success = [attempt.guesses(count).success for count in releases]
    axes.plot(releases, success, "o-", markersize=3, color=_COLOURS[_VEILPRESS], label=_VEILPRESS)
    axes.plot(releases, [best_success(charge.loss.rho) for charge in attempt.charges], **_BOUND)
    axes.set(xscale="log", xlabel="Answers averaged")
    _percent(axes)


def _draw_errors(outcome: Outcome, axes: "Axes") -> None:
    for width, (name, guesses) in zip((5, 2, 2), _against(outcome).items(), strict=True):
        member = guesses.secret[np.argsort(-guesses.estimate, kind="stable")]
        accused, found = (np.r_[0, np.cumsum(which)] / max(which.sum(), 1) for which in (~member, member))
        axes.plot(accused, found, color=_COLOURS[name], label=name, linewidth=width)
    accused = np.linspace(0, 1, 60) ** 2
    axes.plot(accused, Guarantee.of_cost(Cost(Fraction(outcome.rho))).true_positives(accused), **_BOUND)
    axes.plot([0, 1], [0, 1], color=plots.GREY, linewidth=0.8)
    axes.set(xlabel="Others wrongly accused", ylabel="Members found")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:.0%}")
