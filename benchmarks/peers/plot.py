"""The picture in docs/performance.md: each contender's error and CPU time."""

from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.peers.contenders import CONTENDERS, Outcome
from benchmarks.peers.work import RHO


def draw(outcomes: dict[str, Outcome], path: Path) -> None:
    titles = [CONTENDERS[name].title for name in outcomes]
    colours = ["#9aa5b1" if CONTENDERS[name].is_peer else "#1f5fbf" for name in outcomes]
    panels = {
        f"Mean error at ρ = {RHO}": ([each.mean_error for each in outcomes.values()], "{:.1%}"),
        "CPU time, with start-up": ([each.cpu for each in outcomes.values()], "{:.0f} s"),
    }
    figure = Figure(figsize=(9, 3), layout="constrained")
    for axes, (heading, (values, form)) in zip(figure.subplots(1, 2, sharey=True), panels.items(), strict=True):
        axes.bar_label(axes.barh(titles, values, color=colours), fmt=form, padding=3)
        axes.set_title(heading, loc="left", fontsize=11, fontweight="bold")
        axes.set(xticks=[], ylim=(len(titles) - 0.5, -0.5), xmargin=0.15)
        axes.tick_params(length=0)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=130)
