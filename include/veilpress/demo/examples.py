"""The extracts that the example specs read."""

from datetime import UTC, datetime
from pathlib import Path

from veilpress.demo import bulletin_extracts, simulate
from veilpress.progress import step
from veilpress.spec.periods import Period


def simulate_examples(root: Path, payroll_quarters: int, health_quarters: int) -> None:
    """Write them under the project's `include/data`."""
    data = root / "include" / "data"
    with step("Simulating extracts"):
        simulate.write_extracts(data / "payroll", simulate.payroll(), payroll_quarters)
        simulate.write_extracts(data / "health", simulate.hospital_stays(), health_quarters)
    (data / ".gitignore").write_text("*\n")


def simulate_bulletins(root: Path, quarters: int) -> None:
    """With the survey's quarter before these, for its flows, and the hospitals' quarter after, for readmissions."""
    data, before = root / "include" / "data", simulate.FIRST_QUARTER.shifted(-1)
    with step("Simulating the bulletins' extracts"):
        simulate.write_extracts(data / "earnings_survey", bulletin_extracts.earnings_survey(), quarters + 1, before)
        simulate.write_extracts(data / "admissions", bulletin_extracts.admissions(), quarters + 1)


def simulate_until_today(root: Path) -> str:
    """Every quarter that has ended, so that a scheduled run finds its extract too. It says which those are."""
    first, last = simulate.FIRST_QUARTER, Period.containing(datetime.now(UTC).date(), "quarter").shifted(-1)
    quarters = (last.first_month - first.first_month) // first.months + 1
    simulate_examples(root, quarters, quarters)
    simulate_bulletins(root, quarters)
    return f"{first} to {last}"
