"""The audit finds each leak that has been mended, once it is put back. Answers are replayed, so no alarm is false."""

import hashlib
import re
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest

from harness.specs import write_spec
from veilpress.assess.audit import subjects
from veilpress.assess.audit.cleaning import cleaning_check
from veilpress.assess.audit.file_formats import CSV, PARQUET, WORKBOOK
from veilpress.assess.audit.from_files import file_checks
from veilpress.assess.audit.linking import linking_checks
from veilpress.cli import main
from veilpress.ingest import derivation, link_table, subtotals, totals
from veilpress.ingest.codes import Renaming
from veilpress.ingest.values import Values
from veilpress.measure import silence
from veilpress.pipeline.query_run import QueryRun
from veilpress.tabular import delimited

COUNT = "SELECT job, COUNT(*) FROM built_in GROUP BY job"
SAMPLED = ("kind: tables", "kind: tables\n    sample: 0.2")


def failures(format, name=None, sql=COUNT, path=None):
    (subject,) = subjects.choose(path, name, None if name else sql)
    checks = list(file_checks(subject.spec, subject.product, subjects.now(subject.spec), [format], main))
    assert checks
    return {check.name: check.found for check in checks if not check.passed}


def times_the_sensitivity(found):
    return float(re.search(r"by (\S+) of what is declared", found)[1])


def test_a_warning_that_one_row_causes(monkeypatch):
    monkeypatch.setattr(silence, "muted", nullcontext)
    with pytest.warns(RuntimeWarning, match="overflow"):
        found = failures(PARQUET, "query_overflow")
    assert list(found) == ["Commands on Parquet"]
    assert "a difference in standard error" in found["Commands on Parquet"]


def test_a_stored_answer_that_is_keyed_on_the_rows(monkeypatch):
    honest, first_read = QueryRun.answers, {}

    def for_the_same_rows(run):
        rows = hashlib.sha256(Path(run.input).read_bytes()).digest()
        return honest(run) if first_read.setdefault(run.home.folder, rows) == rows else []

    monkeypatch.setattr(QueryRun, "answers", for_the_same_rows)
    found = failures(PARQUET)
    assert list(found) == ["Commands on Parquet"]
    assert "only the second export has" in found["Commands on Parquet"]
    assert "the mirror's shape" in found["Commands on Parquet"]


def test_a_note_that_shifts_a_workbooks_first_column(monkeypatch):
    monkeypatch.setattr(totals, "_first_filled", lambda whole: whole.column(0))
    monkeypatch.setattr(subtotals, "refuse_doubtful", lambda sample: None)
    assert times_the_sensitivity(failures(WORKBOOK)["Totals from workbook"]) > 100


def test_cut_off_lines_that_swallow_other_units(monkeypatch):
    monkeypatch.setattr(delimited, "_refuse_stray_quotes", lambda *_: None)
    found = failures(CSV)["Totals from CSV"]
    assert "cut-off lines" in found
    assert times_the_sensitivity(found) > 10


AGE, AT, HOLDS = derivation.age, Renaming.at, Values.holds
CROSSING = {
    "where": (Values, "holds", lambda *given: (held := HOLDS(*given)).fill_null(held.true_count > held.false_count)),
    "derive": (derivation, "age", lambda born, at: np.fmax(AGE(born, at), np.fmin.reduce(AGE(born, at)))),
    "recode": (Renaming, "at", lambda own, texts, places: texts if len(texts) > 2 else AT(own, texts, places)),
}


@pytest.mark.parametrize("rule", [None, *CROSSING])
def test_a_rule_of_the_spec_that_looks_at_other_rows(monkeypatch, rule):
    if rule:
        monkeypatch.setattr(*CROSSING[rule])
    (subject,) = subjects.choose(None, "tables")
    assert cleaning_check(subject.spec, subjects.now(subject.spec)).passed == (rule is None)


@pytest.mark.parametrize(
    ("query", "old", "new"),
    [
        ("_END", "", ""),
        ("_END", "tie, place", "place"),
        ("_END", "PARTITION BY unit", ""),
        ("_READMISSION", "PARTITION BY unit", ""),
        ("_PERSONS", "USING (unit, person)", "USING (person)"),
    ],
)
def test_a_link_that_looks_at_other_units_or_at_the_order_of_rows(monkeypatch, query, old, new):
    monkeypatch.setattr(link_table, query, getattr(link_table, query).replace(old, new))
    (subject,) = subjects.choose(None, "tables")
    [check] = linking_checks(subject.spec, subjects.now(subject.spec))
    assert check.passed == (not old), check.found


def test_in_a_sample_of_row_units_nothing_is_found_and_the_real_home_is_not_touched(tmp_path, home):
    path = write_spec(tmp_path, ("  employer: {role: unit}\n", ""), ("source:", "unit: row\nsource:"), SAMPLED)
    assert failures(CSV, "pay", path=path) == {}
    assert not home.ledger.statement().accounts
    assert not home.public.keys("ledger/")
