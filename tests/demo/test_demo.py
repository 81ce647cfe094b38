import os
import shlex
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from tests.support import manual
from tests.support.releases import contents
from veilpress import fetch
from veilpress.demo import examples
from veilpress.demo.bulletin_extracts import STAYERS_RISE
from veilpress.demo.project import SPECS, copy_project
from veilpress.home import Home
from veilpress.pipeline.run import Run
from veilpress.spec.loading import load_spec
from veilpress.spec.periods import Period


def test_the_demo_runs_the_dag_and_again_without_airflow_and_touches_no_real_home(veilpress, tmp_path, monkeypatch):
    real, folder = tmp_path / "real", tmp_path / "a demo"
    for name in ("HOME", "PRIVATE_URL", "PUBLIC_URL", "RESTRICTED_URL", "SPECS"):
        monkeypatch.setenv(f"VEILPRESS_{name}", str(real / name))
    for name in ("VEILPRESS_LEDGER_URL", "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN"):
        monkeypatch.setenv(name, f"sqlite:///{real}")
    monkeypatch.setenv("AIRFLOW_HOME", str(real))
    monkeypatch.setenv("VEILPRESS_CONNECTIONS", "ledger")
    monkeypatch.setenv("VEILPRESS_SIGNING_KEY", "the real key")

    first = veilpress("demo", "--dir", folder)
    assert first.code == 0, first.err
    with closing(sqlite3.connect(folder / "airflow" / "airflow.db")) as airflow:
        runs = airflow.execute("SELECT dag_id, state FROM dag_run ORDER BY id").fetchall()
    released = ["payroll"] * 4 + ["health", "pay_bulletin"] + ["hospital_bulletin"] * 4
    assert runs == [
        *((f"release_example_{name}", "success") for name in released),
        ("release_example_payroll", "failed"),
    ]
    home = Home.from_environment({"VEILPRESS_HOME": str(folder / "home")})
    published = contents(home.public)

    monkeypatch.setitem(sys.modules, "airflow", None)
    second = veilpress("demo", "--dir", folder)
    assert second.code == 0, second.err
    assert "Airflow is not installed" in second.out
    assert contents(home.public) == published

    for said in (first.out, second.out):
        assert "Operations manager" in said
        assert 'Refused: 2024Q4 needs ρ 0.0167, and the 12-month cap on "example_employers"' in said
        assert "10 releases verify" in said
    assert not real.exists()

    key = home.folder / "keys" / "release.pub"
    rates = fetch(home.public.url(), key, dataset="example_health", table="readmissions").dropna()
    by_chapter = rates.groupby("chapter")["mean"].median()
    assert by_chapter["Digestive"] < 0.11 < by_chapter["Circulatory"]  # About 0.05 and 0.19, each ± 0.01.

    for name in [name for name in os.environ if name.startswith("VEILPRESS_")]:
        monkeypatch.delenv(name)
    monkeypatch.chdir(folder)
    follow_the_manuals_bulletins(veilpress, monkeypatch)
    assert contents(home.public) == published
    check_the_bulletins_figures(
        folder, lambda dataset, **choice: fetch(home.public.url(), key, dataset=dataset, **choice)
    )


def follow_the_manuals_bulletins(veilpress, monkeypatch):
    entering, *steps = manual.examples("bulletins")["sh"]
    assert entering.splitlines() == ["veilpress demo", "cd veilpress-demo", "export VEILPRESS_HOME=home"]
    monkeypatch.setenv("VEILPRESS_HOME", "home")
    for line in "".join(steps).replace("\\\n", "").splitlines():
        outcome = veilpress(*shlex.split(line, comments=True)[1:])
        assert outcome.code == 0, outcome.err
    page = (manual.DOCS / "bulletins.md").read_text("utf-8")
    for name in ("pay", "hospital"):
        product = load_spec(f"include/specs/example_{name}_bulletin.yaml").products["bulletin"]
        sheets = {*product.tables, *product.indicators}
        assert sheets <= set(openpyxl.load_workbook(f"{name}.xlsx", read_only=True).sheetnames)
        assert [sheet for sheet in sheets if f"`{sheet}`" not in page] == []


def check_the_bulletins_figures(folder, fetched):
    """The noise is real, so each tolerance is over six times its standard deviation."""

    def total(dataset, table, column, *totalled, **codes):
        rows = fetched(f"example_{dataset}_bulletin", table=table)
        [figure] = rows[rows[list(totalled)].isna().all(axis=1) & (rows[list(codes)] == pd.Series(codes)).all(axis=1)][
            column
        ]
        return figure

    before, jobs = (
        pd.read_parquet(folder / f"include/data/earnings_survey/{each}.parquet") for each in ("2023Q4", "2024Q1")
    )
    medians = jobs.groupby("sex").apply(
        lambda own: np.quantile(own.annual_pay, 0.5, weights=own.weight, method="inverted_cdf")
    )
    assert total("pay", "gender_pay_gap", "value", "major_group") == pytest.approx(
        1 - medians.female / medians.male, abs=0.13
    )
    assert total("pay", "earnings", "distinct_units", "major_group", "sex") == pytest.approx(
        jobs.employer_id.nunique(), rel=0.02
    )
    leavers = before.weight[~before.employee_id.isin(jobs.employee_id)].sum()
    assert total("pay", "flows", "weighted", "area", flow="leaver") == pytest.approx(leavers, rel=0.27)
    assert total("pay", "pay_growth", "p50", "area") == pytest.approx(STAYERS_RISE, abs=0.0025)

    stays = [len(pd.read_parquet(path)) for path in sorted(folder.glob("include/data/admissions/2024*"))]
    people = pd.read_csv(folder / "include/specs/population.csv").population.sum()
    assert total("hospital", "standardised_rate", "value", "area") == pytest.approx(1e5 * stays[-1] / people, rel=0.08)
    assert total("hospital", "stays_in_year", "value", "area", "age_band", "sex") == pytest.approx(sum(stays), rel=0.08)
    assert total("hospital", "readmissions", "mean", "area", diabetes="without") == pytest.approx(0.107, abs=0.025)


def test_a_folder_that_holds_other_files_is_left_alone(veilpress, tmp_path):
    (tmp_path / "mine.txt").touch()
    outcome = veilpress("demo", "--dir", tmp_path)
    assert outcome.code == 2
    assert "Name an empty or new folder" in outcome.err
    assert [file.name for file in tmp_path.iterdir()] == ["mine.txt"]


def test_a_copied_project_keeps_the_specs_that_its_releases_were_charged_for(tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "released" / "project", tmp_path, dirs_exist_ok=True)
    before = {path: path.read_bytes() for path in (tmp_path / "include" / "specs").iterdir()}
    specs = copy_project(tmp_path)
    assert {path: path.read_bytes() for path in before} == before
    assert {path.name for path in specs.iterdir()} >= {path.name for path in SPECS.iterdir()}


def test_the_examples_last_ten_years_within_epsilon_7_and_together_where_they_share_an_account(home):
    first = Period.parse("2014Q1")
    specs = [load_spec(path) for path in sorted(SPECS.glob("*.yaml"))]
    runs = [Run.of(home, spec, str(first.shifted(number))) for number in range(40) for spec in specs]
    for account in {spec.budget.account for spec in specs}:
        own = [run for run in runs if run.spec.budget.account == account]
        home.ledger.preview([run.request(product) for run in own for product in run.products])  # Or it refuses.
    assert {max(cap.epsilon for cap in spec.budget.caps) for spec in specs} == {7}


def test_every_example_spec_finds_a_valid_extract_where_it_looks(veilpress, tmp_path):
    """The demo's test releases the bulletins."""
    specs = [path for path in sorted(copy_project(tmp_path).glob("example_*.yaml")) if "bulletin" not in path.name]
    examples.simulate_examples(tmp_path, payroll_quarters=1, health_quarters=1)
    assert len(specs) >= 3
    for spec in specs:
        assert load_spec(spec).name == spec.stem
        outcome = veilpress("check", spec, "--period", "2024Q1")
        assert "The extract is valid" in outcome.out, outcome.err
