"""The form that Airflow shows when somebody triggers a release."""

from typing import Any

from airflow.sdk import Param

from veilpress.airflow.specs import Dataset
from veilpress.spec.periods import Frequency, Period

OVERRIDE = '"Override parameters on existing runs"'
"""Unless this box is ticked, Airflow's Backfill form shows the params and sends none of them."""

_FREQUENCY = "x-veilpress-frequency"


def form(dataset: Dataset, *, ranges: bool = False, dated: bool = True) -> dict[str, Param]:
    """`ranges` says that the DAG can release a range, and `dated` that a run's date stands for its period."""
    frequency = dataset.spec.period
    example = Period(2024 * 12, frequency)
    or_range = f", or a range like {example}..{example.shifted(3)}, which is refused whole unless all of it fits"
    marker: dict[str, Any] = {_FREQUENCY: frequency} if dated else {}
    return {
        "period": Param(
            None,
            type=["null", "string"],
            title="Period",
            description=f"The {frequency} to release, written like {example}{or_range * ranges}. A run that you "
            f"trigger needs it, since a charge is never refunded. In a backfill, each date stands for the {frequency} "
            "before it.",
            **marker,
        ),
        "input": Param(
            None,
            type=["null", "string"],
            title="Input",
            description="A file or s3:// URL to read in place of the spec's source. Every worker must reach it. "
            "A relative path starts at the spec's folder, and {period} stands for the period.",
        ),
        "revision": Param(
            1,
            type="integer",
            minimum=1,
            title="Revision",
            description="Running a revision again costs nothing and gives the same bytes. A corrected extract or a "
            "changed spec needs the next revision, which is charged in full.",
        ),
        "dry_run": Param(
            False,
            type="boolean",
            title='Dry run (a backfill needs "Override parameters" ticked)',
            description="Validate the extract, and show the cost and what would be left in the log of the task "
            f"preview. A single run then spends and publishes nothing. A backfill ignores this switch unless "
            f"{OVERRIDE} is ticked.",
        ),
        "accept_changes": Param(
            False,
            type="boolean",
            title="Accept changes",
            description="Release an extract that was refused for differing greatly from the period before.",
        ),
    }


def frequency_of(dag: Any) -> Frequency | None:
    """What a period is in a DAG that has this form, as Airflow's database holds it. None for any other DAG."""
    found: Frequency | None = dag.params.get_param("period").schema.get(_FREQUENCY) if "period" in dag.params else None
    return found
