"""The demo. It keeps everything in one folder, and reads no `VEILPRESS_*` variable, so it never reaches a real home."""

import os
import shlex
import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from veilpress import fetch, verify
from veilpress.airflow.launcher import LocalAirflow
from veilpress.airflow.unscheduled import dag_runner
from veilpress.demo.examples import first_quarter, simulate_bulletins, simulate_examples
from veilpress.demo.project import copy_project
from veilpress.errors import RefusedError, UsageError, VerificationError
from veilpress.formats.flags import FLAGS, flag_columns, flags_in
from veilpress.home import Home
from veilpress.pipeline import in_process
from veilpress.pipeline.run import Run
from veilpress.pipeline.setup import initialise
from veilpress.progress import log
from veilpress.spec.loading import load_spec

_PAYROLL, _HEALTH = "example_payroll", "example_health"
_PAY_BULLETIN, _HOSPITAL_BULLETIN = "example_pay_bulletin", "example_hospital_bulletin"
_MARK = ".veilpress-demo"
_ROWS_SHOWN = 8
_INDICATOR = ["value", "value_low", "value_high"]

_Release = Callable[[str, str, int], None]
"""Takes a dataset, a period and a revision."""


def tour(folder: Path, *, use_airflow: bool, start_year: int | None = None) -> None:
    first = first_quarter(folder, start_year)
    quarters = [str(first.shifted(number)) for number in range(4)]
    if _claim(folder):
        _say(f"{folder} has an earlier demo. Its releases are replayed: they cost nothing, and no byte changes.")
    specs = copy_project(folder)
    simulate_examples(folder, payroll_quarters=len(quarters), health_quarters=1, first=first)
    simulate_bulletins(folder, len(quarters), first)
    home = Home.from_environment({"VEILPRESS_HOME": str(folder / "home")})
    initialise(home)
    public, key = folder / "home" / "public", folder / "home" / "keys" / "release.pub"

    if use_airflow and find_spec("airflow") is None:
        _say('Airflow is not installed; the extra "airflow" adds it.')
        use_airflow = False
    with _through_airflow(folder, home) if use_airflow else _in_this_process(specs, home) as release:
        _say("\n1. Four quarters of simulated payroll, protecting each employer")
        for quarter in quarters:
            release(_PAYROLL, quarter, 1)
            _say(f"   Published {quarter}")
        figures = ["p25", "p50", "p50_low", "p50_high", "p75"]
        _show(home, specs / f"{_PAYROLL}.yaml", "by_occupation_region", ["occupation", "region"], figures)

        _say("\n2. A quarter of simulated hospital stays, protecting each patient")
        release(_HEALTH, quarters[0], 1)
        figures = ["units", "rows", "mean", "mean_low", "mean_high"]
        _show(home, specs / f"{_HEALTH}.yaml", "stays", ["chapter", "age_band", "sex"], figures)
        _say(
            "   The units are patients, the rows stays, and the mean is of nights. Costs and readmissions are out too."
        )

        _say("\n3. A pay bulletin from a weighted survey of employers. Its gender gap in median pay:")
        release(_PAY_BULLETIN, quarters[0], 1)
        _show(home, specs / f"{_PAY_BULLETIN}.yaml", "gender_pay_gap", ["major_group"], _INDICATOR, "{:.1%}".format)
        _say_workbook(public, _PAY_BULLETIN, quarters[0])

        _say("\n4. A year of a hospital bulletin. Its stays per 100,000 people, standardised for age and sex:")
        for quarter in quarters:
            release(_HOSPITAL_BULLETIN, quarter, 1)
        _show(home, specs / f"{_HOSPITAL_BULLETIN}.yaml", "standardised_rate", ["region"], _INDICATOR)
        _say_workbook(public, _HOSPITAL_BULLETIN, quarters[-1])

        _say(f"\n5. The budget\n\n{home.ledger.statement()}")

        _say(f"\n6. A fifth charge in the payroll's year: {quarters[-1]} again, as revision 2")
        _say(f"   Refused: {_refusal(release, quarters[-1])}")

    _say("\n7. A consumer's check of every signature and hash")
    verified = verify(public, key)
    _say(f"   {len(verified.releases)} releases verify under the key {verified.key.id}.")
    _say(f"\nThe consumers' site is {(public / 'index.html').as_uri()}")
    _say(f"To look further: VEILPRESS_HOME={shlex.quote(str(home.folder))} veilpress budget")


def _claim(folder: Path) -> bool:
    """Make the folder the demo's, and say whether it was already."""
    if (folder / _MARK).exists():
        return True
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} is in use, and not by an earlier demo. Name an empty or new folder with --dir.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARK).touch()
    return False


@contextmanager
def _through_airflow(folder: Path, home: Home) -> Iterator[_Release]:
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("VEILPRESS_", "AIRFLOW"))}
    airflow = LocalAirflow(folder / "airflow", folder, inherited=inherited | {"VEILPRESS_HOME": str(home.folder)})
    with airflow.claimed(), dag_runner(airflow) as run_dag:
        _say(f"Each release is a run of its Airflow DAG. The tasks' log is {airflow.folder / 'runs.log'}")
        yield lambda dataset, period, revision: run_dag(f"release_{dataset}", {"period": period, "revision": revision})


@contextmanager
def _in_this_process(specs: Path, home: Home) -> Iterator[_Release]:
    def release(dataset: str, period: str, revision: int) -> None:
        in_process.release(Run.of(home, load_spec(specs / f"{dataset}.yaml"), period, revision))

    _say("Each release runs the DAG's own steps in this process, without Airflow.")
    level = log.level
    log.setLevel("WARNING")
    try:
        yield release
    finally:
        log.setLevel(level)


def _amount(figure: float) -> str:
    return f"{figure:,.{0 if abs(figure) >= 100 else 2}f}"


def _show(
    home: Home,
    spec_file: Path,
    table: str,
    keys: list[str],
    figures: list[str],
    written: Callable[[float], str] = _amount,
) -> None:
    """The start of the latest table, fetched as a consumer would, with labels in place of codes."""
    spec = load_spec(spec_file)
    frame = fetch(home.public.url(), home.signer.public.text, dataset=spec.name, table=table)
    labels = {
        name: dict(zip(each.codes, each.labels, strict=True)) for name, each in spec.code_lists.items() if each.labels
    }
    finest = frame.dropna(subset=keys).head(_ROWS_SHOWN)
    flags = [column for name, column in flag_columns(frame.columns).items() if name in figures]
    cells = finest[keys + figures + [column for column in flags if finest[column].any()]].replace(labels)
    text = cells.to_string(index=False, na_rep="-", float_format=written)
    _say("\n" + textwrap.indent(text, "   "))
    _say(f"   ... {len(frame)} rows for {frame.attrs['veilpress']['period']}; _low and _high are a 90% interval")
    for name in sorted({flag for cell in finest[flags].stack().dropna() for flag in flags_in(str(cell))}):
        _say(f"   {name}: {FLAGS[name].meaning}")


def _say_workbook(public: Path, dataset: str, period: str) -> None:
    [workbook] = (public / dataset / "bulletin" / period / "r1").glob("*.xlsx")
    _say(f"   All its tables are in {workbook}")


def _refusal(release: _Release, period: str) -> str:
    try:
        release(_PAYROLL, period, 2)
    except RefusedError as refusal:
        return str(refusal)
    raise VerificationError("The fifth charge was not refused. Was the demo's cap amended? Use a new --dir.")


def _say(text: str) -> None:
    print(text, flush=True)
