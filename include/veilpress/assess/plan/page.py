"""A plan's report."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING

from matplotlib.ticker import LogLocator

from veilpress.assess.explanation import explanation
from veilpress.assess.guarantee import Guarantee
from veilpress.assess.outlook import in_words
from veilpress.assess.plan.findings import Findings
from veilpress.assess.plan.scoring import Score
from veilpress.assess.plan.series_findings import SeriesFindings
from veilpress.assess.plan.simulation import Simulation
from veilpress.assess.plan.trials import Trial
from veilpress.assess.plan.turnover import LEAVING
from veilpress.assess.plots import GREEN, GREY, RED, plot
from veilpress.assess.reports import Block, Cell, Headlines, Plot, Points, Report, ReportSection, ReportTable, Verdict
from veilpress.charge.cost import Cost

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_REAL = (
    "Private: these figures come from the real extract, and are not protected. The ledger has recorded this use. "
    "A setting that is chosen from them is outside the promise. Do not publish them, or show them to an approver."
)
_SCORED = ("Table", "Worst statistic", "Its error", "Eligible cells published", "Goal")


def page(found: Findings, series: SeriesFindings | None) -> Report:
    spec, swept = found.outlook.spec, found.sweep
    sizes = "A higher k leaves out the small cells, which are the least accurate. The cost is the spec's."
    rates = "Sampling adds error and earns no discount. The cost is the spec's."
    return Report(
        f"Choosing ε: {spec.title or spec.name}",
        f'The product "{found.product}", tried on {found.stand_in.description}.',
        [
            _recommendation(found),
            *([_series(series)] if series else []),
            *([_scenarios(found, simulation)] if (simulation := found.stand_in.simulation) else []),
            _statistics(found),
            _costs(found),
            _caps(found),
            ReportSection("Minimum group size", [sizes, _grid(found, swept.by_min_units, "k", _k)]),
            ReportSection("Sampling rate", [rates, _grid(found, swept.by_sample, "Rows kept", _rate)]),
            _meaning(found),
        ],
        _REAL if found.stand_in.origin == "extract" else "",
    )


def _recommendation(found: Findings) -> ReportSection:
    best = found.sweep.recommended
    figures: dict[str, Cell] = {"Recommended cost": Verdict("none meets the goal", "bad")}
    if best:
        figures = {
            "Recommended ρ": float(best.setting.rho),
            f"ε of {found.one_release}, at δ {float(found.outlook.lifetime_cap.delta):g}": found.epsilon(best),
            "Worst error": _percent(best.error),
            "The caps last": in_words(min(found.years(best))),
        }
    if found.stand_in.simulation:
        figures = {"Basis": Verdict("a guess", "warn"), **figures}
    method = (
        f"Each setting ran through the real measuring and estimating code (repeats: {found.repeats}), as a first "
        "release, with no history to lean on. A statistic's error is the sum of its misses over the sum of its true "
        "values, in the finest published cells. The worst statistic of the worst table counts. A cell is eligible if "
        "it truly has k units."
    )
    doubt = (
        "The figures are only as good as the stand-in's likeness to the extract: in its size, in how uneven its units "
        "and cells are, and in how rare its flags are."
    )
    caveats = [doubt] if found.stand_in.origin == "file" else []
    if found.sweep.own.setting.allowance:
        caveats.append(
            "Each cost scales the allowance and the ordinary charge together. In a first release no unit has spent "
            "anything yet, so go by the series too."
        )
    return ReportSection("Recommendation", [Headlines(figures), Points(found.advice()), method, *caveats])


def _series(series: SeriesFindings) -> ReportSection:
    found, years = series.first_release, series.forecast.years

    def by_year(value: Callable[[Score], float], label: str, goal: float) -> Plot:
        def draw(axes: "Axes") -> None:
            first, numbers = years[0].periods[0], range(1, len(years) + 1)
            for table in years[0].trial.tables:
                values = [100 * value(year.trial.tables[table]) for year in years]
                axes.plot(numbers, values, "o-", markersize=4, label=table)
            axes.axhline(100 * goal, color=RED, linestyle=":", linewidth=1, label="Goal")
            if series.refusal:
                start = 0.5 + (series.refusal[0].first_month - first.first_month) / 12
                axes.axvspan(start, len(years) + 0.5, color=GREY, alpha=0.15, linewidth=0, label="Not paid for")
            axes.set(xlabel=f"Year, from {first}", ylabel=f"{label} (%)", ylim=(0, None))
            axes.locator_params(axis="x", integer=True, min_n_ticks=1)

        return plot(draw, f"{label}, year by year.")

    rows: list[list[Cell]] = [
        [
            year.name,
            *_scored(found, year.trial, table),
            _percent(dropped),
            Verdict("paid", "good") if series.is_paid(year) else Verdict("runs out", "bad"),
        ]
        for year in years
        for table, dropped in year.dropped.items()
    ]
    blocks: list[Block] = [
        Points([series.budget, series.basis, *series.on_allowance]),
        by_year(_error_or_nan, "Error", found.goal.error),
        by_year(lambda score: score.share, "Eligible cells published", found.goal.cells),
        ReportTable(["Year", *_SCORED, "Cells that drop out", "Budget"], rows),
        "Each release is at the spec's cost, and builds on the one before it. A cell drops out if one release has it "
        "and the next does not.",
    ]
    if series.forecast.turnover:
        blocks.append(
            "In a modelled period each unit is a copy of one in the last extract. Units with more rows come back more "
            f"often, and up to {LEAVING:.0%} of all leave for good in a year, or more if few return. The model has no "
            "seasons, no growth, no sudden change and no new code list. Real series have them, and then do worse."
        )
    return ReportSection("The series", blocks)


def _scenarios(found: Findings, simulation: Simulation) -> ReportSection:
    columns = []
    for scenario, trials in found.scenarios.items():
        column: dict[str, Cell] = dict(simulation.assumptions(scenario))
        for cost, trial in zip(("the spec's cost", "the recommended cost"), trials, strict=False):
            column[f"Worst error at {cost}"] = Verdict(
                _percent(trial.error), "good" if found.goal.met_by(trial) else "warn"
            )
            column[f"Cells published at {cost}"] = f"{trial.share:.0%}"
        columns.append(column)
    header = ["", *(scenario.name.capitalize() for scenario in found.scenarios)]
    text = (
        "The rows are made up from the code lists and bounds, under three sets of assumptions. All the other parts of "
        "this report use the middling one. See which is nearest to what you know of the extract, which may be outside "
        "all three."
    )
    rows: list[list[Cell]] = [[name, *(column[name] for column in columns)] for name in columns[0]]
    return ReportSection("What is not known", [text, ReportTable(header, rows)])


def _statistics(found: Findings) -> ReportSection:
    rows: list[list[Cell]] = []
    own = found.sweep.own
    by_table = {table: score.statistics for table, score in own.tables.items()}
    for table, statistics in (by_table | {name: {"value": each} for name, each in own.indicators.items()}).items():
        for name, each in statistics.items():
            sizes = [each.size, each.miss, each.miss_p95] if each else ["–"] * 3
            shares = (each.error, each.flagged) if each else (None, None)
            rows.append([table, name, *sizes, *map(_percent, shares)])
    header = ["Table", "Statistic", "Mean true value", "Mean miss", "95% of misses are under", "Error", "Flagged"]
    text = "At the spec's cost. Values and misses are in the statistic's own units: of a rate, 0.01 is one point."
    if own.indicators:
        text += " Indicators have no part in the goal. A year's figure is shown as one period's, and is no worse."
    return ReportSection("Each statistic", [text, ReportTable(header, rows)])


def _costs(found: Findings) -> ReportSection:
    def against_epsilon(value: Callable[[Score], float], label: str, caption: str, goal: float) -> Plot:
        def draw(axes: "Axes") -> None:
            trials = found.sweep.by_cost
            for table in found.sweep.own.tables:
                values = [100 * value(trial.tables[table]) for trial in trials]
                axes.plot([found.epsilon(trial) for trial in trials], values, "o-", markersize=4, label=table)
            axes.axhline(100 * goal, color=RED, linestyle=":", linewidth=1, label="Goal")
            axes.axvline(found.epsilon(found.sweep.own), color=GREY, linewidth=1, label="The spec")
            if best := found.sweep.recommended:
                axes.axvline(found.epsilon(best), color=GREEN, linestyle="--", linewidth=1, label="Recommended")
            axes.set(xscale="log", xlabel=f"ε of {found.one_release}", ylabel=label, ylim=(0, None))
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))

        return plot(draw, caption)

    error = against_epsilon(
        _error_or_nan,
        "Error (%)",
        "Error against ε. It can rise with ε where smaller cells begin to be published.",
        found.goal.error,
    )
    cells = against_epsilon(
        lambda score: score.share, "Eligible cells published (%)", "Cells published against ε.", found.goal.cells
    )
    return ReportSection("Error and cells", [error, cells, _grid(found, found.sweep.by_cost, "ε", found.epsilon)])


def _caps(found: Findings) -> ReportSection:
    header = ["ε", "ρ", *(f"The {cap.name} ({cap.limit})" for cap in found.caps)]
    rows: list[list[Cell]] = [
        [found.epsilon(trial), float(trial.setting.rho), *map(in_words, found.years(trial))]
        for trial in found.sweep.by_cost
    ]
    text = (
        "Every product of this spec is released once a period, and the account's other datasets go on as the ledger "
        "last saw them. What is spent already counts against a lifetime cap. A cap with a window lasts for good if a "
        "full window fits; otherwise the time is that in which an empty window fills."
    )
    return ReportSection("How long the caps last", [text, ReportTable(header, rows)])


def _meaning(found: Findings) -> ReportSection:
    trial, cap = found.sweep.recommended or found.sweep.own, found.outlook.lifetime_cap
    setting, label, times = trial.setting, found.one_release.capitalize(), 12 // found.outlook.period.months
    guarantees = {f"{label} at ρ {float(setting.rho):.3g}": Guarantee.of_cost(Cost(Fraction(setting.rho)))}
    if times > 1:
        guarantees["A year of them"] = Guarantee.of_cost(Cost(setting.allowance + times * setting.ordinary))
    guarantees["The lifetime cap"] = Guarantee.of_cap(cap)
    return explanation(guarantees, {label: found.epsilon(trial), "Lifetime cap": float(cap.epsilon)})


def _grid(found: Findings, trials: Sequence[Trial], key: str, value: Callable[[Trial], Cell]) -> ReportTable:
    rows: list[list[Cell]] = []
    for trial in trials:
        for table in trial.tables:
            rows.append([value(trial), *_scored(found, trial, table)])
    return ReportTable([key, *_SCORED], rows)


def _scored(found: Findings, trial: Trial, table: str) -> list[Cell]:
    score = trial.tables[table]
    met = found.goal.met_by(Trial(trial.setting, {table: score}))
    cells = f"{score.published:,.0f} of {score.eligible:,.0f}"
    return [
        table,
        score.worst,
        _percent(score.error),
        cells,
        Verdict("met", "good") if met else Verdict("missed", "warn"),
    ]


def _error_or_nan(score: Score) -> float:
    return math.nan if score.error is None else score.error


def _k(trial: Trial) -> int:
    return trial.setting.min_units


def _rate(trial: Trial) -> str:
    return f"{100 * trial.setting.sample:g}%"


def _percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.2%}"
