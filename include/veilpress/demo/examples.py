"""The extracts that the example specs read."""

from datetime import UTC, datetime
from pathlib import Path

from veilpress.demo import bulletin_extracts, simulate
from veilpress.demo.simulate import FIRST_QUARTER
from veilpress.errors import UsageError
from veilpress.progress import step
from veilpress.spec.periods import Period

_EARLIEST_YEAR = 2000
"""Simulated pay rises every quarter, and in a longer series it would outgrow the examples' bounds."""


def first_quarter(root: Path, year: int | None) -> Period:
    """Where the project's simulated series start: in this year, or else where they already do, or else in 2024."""
    data = root / "include" / "data"
    there = min((path.stem for path in (data / "payroll").glob("[12]???Q1.parquet")), default=None)
    if year is None:
        return Period.parse(there) if there else FIRST_QUARTER
    latest = datetime.now(UTC).year - 1
    if not _EARLIEST_YEAR <= year <= latest:
        raise UsageError(f"The simulated extracts can start in a year from {_EARLIEST_YEAR} to {latest}, not {year}.")
    if there and there != f"{year}Q1":
        raise UsageError(
            f"The simulated extracts in {data} start in {there[:4]}, and releases may have used them. "
            f"Leave out --start-year, or start in {year} with a new folder for the extracts and a new home."
        )
    return Period.parse(f"{year}Q1")


def simulate_examples(root: Path, payroll_quarters: int, health_quarters: int, first: Period = FIRST_QUARTER) -> None:
    """Write them under the project's `include/data`."""
    data = root / "include" / "data"
    with step("Simulating extracts"):
        simulate.write_extracts(data / "payroll", simulate.payroll(first=first), payroll_quarters, first)
        simulate.write_extracts(data / "health", simulate.hospital_stays(first=first), health_quarters, first)
    (data / ".gitignore").write_text("*\n")


def simulate_bulletins(root: Path, quarters: int, first: Period = FIRST_QUARTER) -> None:
    """With the survey's quarter before these, for its flows, and the hospitals' quarter after, for readmissions."""
    data, before = root / "include" / "data", first.shifted(-1)
    with step("Simulating the bulletins' extracts"):
        simulate.write_extracts(data / "earnings_survey", bulletin_extracts.earnings_survey(), quarters + 1, before)
        simulate.write_extracts(data / "admissions", bulletin_extracts.admissions(first=first), quarters + 1, first)


def simulate_until_today(root: Path, start_year: int | None = None) -> str:
    """Every quarter that has ended, so that a scheduled run finds its extract too. It says which those are."""
    first, last = first_quarter(root, start_year), Period.containing(datetime.now(UTC).date(), "quarter").shifted(-1)
    quarters = (last.first_month - first.first_month) // first.months + 1
    simulate_examples(root, quarters, quarters, first)
    simulate_bulletins(root, quarters, first)
    return f"{first} to {last}"
