"""The annex's part on what Veilpress stores of an extract, and for how long."""

from veilpress.assess.reports import Cell, ReportSection, ReportTable
from veilpress.pipeline import summaries
from veilpress.pipeline.retention import RetentionPolicy
from veilpress.spec.dataset import Spec
from veilpress.spec.products.microdata import MicrodataSpec

_FOR_GOOD = "Until somebody deletes them"


def retention(spec: Spec) -> ReportSection:
    measured = "until the measurement is stored"
    kept = f"For {spec.retention:,} days, and in any case {measured}" if spec.retention else f"Only {measured}"
    abandoned = max(RetentionPolicy.of(spec).abandoned_after_days, spec.retention)
    rows: list[list[Cell]] = [
        [
            "Copies of rows",
            "The columns that the spec declares, with the units' ids",
            f"{kept}. The copy of a run that was killed before its charge stays for {abandoned:,} days",
        ],
        [
            "Temporary files on a worker",
            "Rows, and a whole file of the extract while it is downloaded or unpacked",
            "Until the step ends. After a kill, until the same user next reads an extract on that machine",
        ],
        [
            "Validation reports, and the profiles of copies",
            "Exact counts, the names of files and columns, and a few values that could not be read, of the columns "
            "that the spec reads. Of any other column they show only whether it has letters or digits",
            f"For {spec.report_retention:,} days. A profile stays as long as its copy of the rows",
        ],
        [
            "Summaries of charged periods",
            "Exact counts by code and by month, and rounded percentiles. No row and no id",
            f"For {summaries.KEPT_DAYS:,} days",
        ],
        ["Reports of plans, attacks and audits", "Figures worked out from the rows. No row and no id", _FOR_GOOD],
        ["Measurements, releases and the ledger", "Noisy values, and a keyed hash of each extract", "For good"],
    ]
    if any(cost.allowance for cost in spec.costs.values()):
        rows += [
            [
                "The spending record",
                "For each unit that has been in a release on the allowance, a keyed pseudonym and how much it has "
                "spent. Whoever has the private store and an id can tell that the unit was in the data, and roughly "
                "how often. So it is personal data if the units are people",
                "Until somebody deletes it, which stops releases on the allowance. One unit's entry cannot be erased "
                "alone, since that unit would get a second allowance",
            ],
            ["The weights of a release", "A number for each row of the copy. No id", f"Only {measured}"],
        ]
    if any(isinstance(product, MicrodataSpec) for product in spec.products.values()):
        rows += [
            ["Microdata releases", "The released rows, in the restricted store and in the private one", "For good"],
            [
                "Microdata footprints",
                "For each released row, keyed hashes, its class and its sensitive ranks",
                "For good",
            ],
            ["Microdata reports", "Exact figures of loss and risk. No row and no id", _FOR_GOOD],
        ]
    text = (
        "What is past its time is deleted by the dataset's next release, or by the daily upkeep DAG. Where neither "
        "runs, it stays. Back-ups and versioned buckets keep what Veilpress deletes. It never deletes the source."
    )
    return ReportSection("What is kept", [ReportTable(["What", "Holds", "Kept"], rows), text])
