import csv
import hashlib
import json

import pyarrow.parquet as pq
import pytest

from harness.specs import wages, write_extracts, write_spec
from veilpress.charge.ledger import Ledger
from veilpress.errors import UnavailableError

QUARTERS = ["2024Q1", "2024Q2", "2024Q3", "2024Q4", "2025Q1"]
SECOND_PRODUCT = (
    "products:\n",
    "products:\n  counts:\n    kind: tables\n    cost: {rho: 0.2}\n"
    "    tables:\n      all: {by: [job], statistics: [units]}\n",
)


@pytest.fixture
def spec(home, tmp_path):
    write_extracts(tmp_path, *QUARTERS)
    return write_spec(tmp_path)


@pytest.fixture
def charges(veilpress):
    def listed():
        accounts = json.loads(veilpress("budget", "--json").out)["accounts"]
        return [(each["product"], each["period"], each["revision"]) for one in accounts for each in one["charges"]]

    return listed


def published(home):
    return {key: home.public.get(key) for key in home.public.keys()}  # noqa: SIM118


def copies_of_rows(home):
    return [key for key in home.private.keys("snapshots/") if key.endswith(".parquet")]


def test_an_extract_becomes_a_release_that_verifies(spec, home, veilpress):
    """False alarms: the medians' errors are about 2%, so 25% is far beyond 1e-9."""
    assert veilpress("release", spec, "--period", "2024Q1").code == 0
    rows = list(csv.DictReader(home.public.get("wages/pay/2024Q1/r1/by_job.csv").decode("utf-8-sig").splitlines()))
    medians = {row["job"]: float(row["p50"]) for row in rows if row["job"]}
    assert medians == pytest.approx({"01": 30000, "02": 60000, "03": 90000}, rel=0.25)
    assert veilpress("verify", home.folder / "public", "--key", home.folder / "keys/release.pub").code == 0
    assert copies_of_rows(home) == []


@pytest.mark.parametrize("since", ["nothing", "shuffled", "deleted"])
def test_a_second_run_changes_no_byte_and_costs_nothing(spec, home, veilpress, charges, since):
    veilpress("release", spec, "--period", "2024Q1")
    before, extract = published(home), spec.with_name("2024Q1.parquet")
    if since == "shuffled":
        pq.write_table(pq.read_table(extract).sort_by("pay"), extract)
    elif since == "deleted":
        extract.unlink()
    assert veilpress("release", spec, "--period", "2024Q1").code == 0
    assert published(home) == before
    assert charges() == [("pay", "2024Q1", 1)]
    assert copies_of_rows(home) == []


@pytest.mark.parametrize("changed", ["input", "plan"])
def test_another_input_or_plan_is_a_revision_asked_for_by_name(spec, home, veilpress, charges, changed):
    veilpress("release", spec, "--period", "2024Q1")
    if changed == "input":
        pq.write_table(wages(seed=99), spec.with_name("2024Q1.parquet"))
    else:
        write_spec(spec.parent, ("p50", "p25"))
    refused = veilpress("release", spec, "--period", "2024Q1")
    assert (refused.code, "--revision 2" in refused.err) == (4, True)
    assert copies_of_rows(home) == []
    assert veilpress("release", spec, "--period", "2024Q1", "--revision", "2").code == 0
    assert charges() == [("pay", "2024Q1", 1), ("pay", "2024Q1", 2)]


def test_a_fifth_charge_in_twelve_months_is_refused(spec, veilpress, charges):
    for period in QUARTERS[:4]:
        assert veilpress("release", spec, "--period", period).code == 0
    refused = veilpress("release", spec, "--period", "2024Q4", "--revision", "2")
    assert (refused.code, "Nothing was charged" in refused.err) == (4, True)
    assert veilpress("release", spec, "--period", "2025Q1").code == 0
    assert len(charges()) == 5


def test_products_that_do_not_all_fit_charge_nothing(spec, veilpress, charges):
    write_spec(spec.parent, SECOND_PRODUCT, ("rho: 0.095", "rho: 0.2"))
    assert veilpress("release", spec, "--period", "2024Q1").code == 4
    assert charges() == []


def test_one_product_can_be_released_before_the_others(spec, home, veilpress, charges):
    write_spec(spec.parent, SECOND_PRODUCT)
    assert veilpress("release", spec, "--period", "2024Q1", "--product", "pay").code == 0
    assert (charges(), copies_of_rows(home)) == ([("pay", "2024Q1", 1)], [])
    assert veilpress("release", spec, "--period", "2024Q1").code == 0
    assert sorted(charges()) == [("counts", "2024Q1", 1), ("pay", "2024Q1", 1)]


@pytest.mark.parametrize("command", [["check"], ["release", "--dry-run"]])
def test_a_check_and_a_dry_run_draw_nothing(spec, home, veilpress, charges, command):
    before = published(home)
    assert veilpress(*command, spec, "--period", "2024Q1").code == 0
    assert (charges(), home.private.keys("measurements/"), copies_of_rows(home)) == ([], [], [])
    assert published(home) == before


def test_retention_keeps_the_rows_for_its_days(spec, home, veilpress):
    write_spec(spec.parent, ("period: quarter", "period: quarter\nretention: 30d"))
    veilpress("release", spec, "--period", "2024Q1")
    assert len(copies_of_rows(home)) == 1


def test_a_snapshots_name_confirms_no_guess_at_its_rows_and_the_coins_are_not_kept(spec, home, veilpress):
    write_spec(spec.parent, ("period: quarter", "period: quarter\nretention: 30d"))
    assert veilpress("release", spec, "--period", "2024Q1").code == 0
    (copy,) = copies_of_rows(home)
    assert hashlib.sha256(home.private.get(copy)).hexdigest() not in copy
    assert not home.private.exists("measurements/wages/pay/2024Q1/r1/coins")


def test_no_round_is_drawn_again_once_a_file_has_gone_out(spec, home, veilpress, monkeypatch):
    """As after a restore of ledger and private store to between two rounds, with the upload cut short."""
    mark_round = Ledger.mark_round

    def stop_after_it(*arguments):
        mark_round(*arguments)
        raise UnavailableError("Stopped.")

    with monkeypatch.context() as patch:
        patch.setattr(Ledger, "mark_round", stop_after_it)
        assert veilpress("release", spec, "--period", "2024Q1").code == 1
    home.public.put("wages/pay/2024Q1/r1/by_job.csv", b"the first draw")
    stored = home.private.keys("measurements/")
    refused = veilpress("release", spec, "--period", "2024Q1")
    assert (refused.code, "--revision 2" in refused.err) == (4, True)
    assert home.private.keys("measurements/") == stored


def test_the_command_line_cannot_bypass_approval(spec, home, veilpress, charges):
    write_spec(spec.parent, ("    min_units: 10", "    min_units: 10\n    approvers: [approver]"))
    waiting = veilpress("release", spec, "--period", "2024Q1")
    assert (waiting.code, "approval of approver" in waiting.err) == (4, True)
    write_spec(spec.parent)
    assert veilpress("release", spec, "--period", "2024Q1").code == 4
    assert home.public.keys("wages/") == []
    assert len(charges()) == 1


def _truncate(path):
    path.write_bytes(path.read_bytes()[:-100])


@pytest.mark.parametrize(
    ("harm", "period", "code"),
    [
        (lambda extract, home: extract.unlink(), "2024Q1", 3),
        (lambda extract, home: extract.write_bytes(b""), "2024Q1", 3),
        (lambda extract, home: _truncate(extract), "2024Q1", 3),
        (lambda extract, home: extract.write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(99)), "2024Q1", 3),
        (lambda extract, home: pq.write_table(wages().drop_columns("pay"), extract), "2024Q1", 3),
        (lambda extract, home: pq.write_table(wages().slice(0, 0), extract), "2024Q1", 3),
        (lambda extract, home: write_spec(extract.parent, ("01, 02, 03", "01, 02")), "2024Q1", 3),
        (lambda extract, home: write_spec(extract.parent, ("[01, 02, 03]", "absent.csv")), "2024Q1", 2),
        (lambda extract, home: write_spec(extract.parent, ("min_units", "min_unit")), "2024Q1", 2),
        (lambda extract, home: (home.folder / "keys/release.key").unlink(), "2024Q1", 2),
        (lambda extract, home: None, "2024-01", 2),
        (lambda extract, home: None, "2999Q1", 4),
    ],
    ids=[
        *("no file", "empty", "truncated", "a picture", "no column", "no rows", "bad rows", "no code list"),
        *("bad spec", "no key", "not a quarter", "not begun"),
    ],
)
def test_bad_input_gets_one_message_and_costs_nothing(spec, home, veilpress, charges, harm, period, code):
    harm(spec.with_name("2024Q1.parquet"), home)
    refused = veilpress("release", spec, "--period", period)
    assert (refused.code, refused.err.count("error: "), 'File "' in refused.err) == (code, 1, False)
    assert (home.private.keys("measurements/"), home.public.keys("wages/"), copies_of_rows(home)) == ([], [], [])
    assert home.public.keys("ledger/") == []


def test_a_release_before_init_says_to_run_it(tmp_path, veilpress):
    write_extracts(tmp_path, "2024Q1")
    refused = veilpress("release", write_spec(tmp_path), "--period", "2024Q1")
    assert (refused.code, "veilpress init" in refused.err) == (2, True)


def test_a_fault_in_the_code_shows_where_and_not_what(spec, veilpress, monkeypatch):
    secret = "a row's " + "value"

    def fail(*arguments):
        raise ValueError(secret)

    monkeypatch.setattr("veilpress.pipeline.steps.read_extract", fail)
    failed = veilpress("release", spec, "--period", "2024Q1")
    assert (failed.code, "ValueError" in failed.err, secret in failed.err) == (1, True, False)
