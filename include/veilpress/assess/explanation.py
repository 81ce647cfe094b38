"""What ε means, in three pictures."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from veilpress.assess.guarantee import Guarantee, disclosure_risk
from veilpress.assess.plots import COLOURS, GREY, plot
from veilpress.assess.reports import ReportSection, ReportTable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CONFIDENCE = 0.99


def explanation(guarantees: Mapping[str, Guarantee], epsilons: Mapping[str, float]) -> ReportSection:
    """Both are by label: the `guarantees` are drawn as curves, and the `epsilons` marked on the risk of disclosure."""

    def beliefs(axes: "Axes") -> None:
        prior = 1 / (1 + np.exp(-np.linspace(-14, 14, 281)))
        for colour, (label, guarantee) in zip(COLOURS, guarantees.items(), strict=False):
            low, high = guarantee.belief(prior, _CONFIDENCE)
            axes.fill_between(100 * prior, 100 * low, 100 * high, color=colour, alpha=0.08, linewidth=0)
            axes.plot(100 * prior, 100 * high, color=colour, label=label)
            axes.plot(100 * prior, 100 * low, color=colour)
        axes.plot([0, 100], [0, 100], ":", color=GREY, label="Nothing published")
        axes.set(xlabel="Belief before (%)", ylabel="Belief after (%)")

    def attacks(axes: "Axes") -> None:
        false = np.geomspace(1e-4, 1, 60)
        for label, guarantee in guarantees.items():
            axes.plot(100 * false, 100 * guarantee.true_positives(false), label=label)
        axes.plot(100 * false, 100 * false, ":", color=GREY, label="Guessing")
        axes.set(xscale="log", xlabel="False positive rate (%)", ylabel="True positive rate (%)")

    def risks(axes: "Axes") -> None:
        epsilon = np.linspace(0, max(10, 1.1 * max(epsilons.values())), 200)
        for colour, candidates in zip(COLOURS, (2, 10, 100, 10_000), strict=False):
            axes.plot(epsilon, 100 * disclosure_risk(epsilon, candidates), color=colour, label=f"{candidates:,} units")
            axes.plot(epsilon, 100 * disclosure_risk(epsilon, candidates, 2), "--", color=colour, linewidth=0.8)
        for label, value in epsilons.items():
            axes.axvline(value, color=GREY, linewidth=1)
            axes.annotate(label, (value, 2), (3, 0), textcoords="offset points", rotation=90, color=GREY)
        axes.set(xlabel="ε", ylabel="Risk of disclosure (%)")

    rows = [
        [label, *map(_at_most, (*each.belief([0.01, 0.5], _CONFIDENCE)[1], *each.true_positives([0.001, 0.05])))]
        for label, each in guarantees.items()
    ]
    header = ["", "A belief of 1% rises to", "A belief of 50% rises to"]
    return ReportSection(
        "What ε means",
        [
            "Take an attacker who knows the spec, the code and every row but those of one unit, and who asks whether "
            "that unit is in the data. These are upper bounds for the best attack there can be. They follow from the "
            "Rényi divergences that the ledger counts, so they hold for the discrete noise that is really drawn. "
            "A cap's bounds are the loosest: they allow for any way of spending it.",
            ReportTable([*header, "Found, at 0.1% false alarms", "Found, at 5% false alarms"], rows),
            plot(beliefs, f"With a chance of {_CONFIDENCE:.0%} or more, the attacker's belief ends within the band."),
            plot(attacks, "No attack finds a unit that is there more often than this, at each rate of false alarms."),
            'Lee and Clifton ("How much is enough? Choosing ε for differential privacy") let the attacker know that '
            "one of n units is missing, and ask which. The belief in any one answer is at most "
            "1 / (1 + (n − 1) exp(−ε Δv / Δf)), where Δf is what one unit can change and Δv is how far the true "
            "answers differ. That is derived for Laplace noise with a pure ε, so here it is a guide and no guarantee.",
            plot(risks, "The risk of disclosure. Solid: Δv = Δf. Dashed: Δv = 2 Δf, the worst case."),
        ],
    )


def _at_most(chance: float) -> str:
    return f"{np.ceil(1000 * chance) / 1000:.1%}"
