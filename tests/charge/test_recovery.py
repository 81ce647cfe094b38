import json
import shutil

import pytest
import sqlalchemy as sa

from harness.ledgers import TABLES, budget, cap, release, request
from veilpress.charge.copies import journal_key
from veilpress.charge.ledger import Amendment
from veilpress.errors import LedgerError, UsageError, VerificationError
from veilpress.formats.mirror import Entry, Mirror, body_of
from veilpress.signing.keyring import first_link, next_link
from veilpress.signing.keys import Signer
from veilpress.spec.periods import Period

FIRST, SECOND = release("2024Q1"), release("2024Q2")


@pytest.fixture
def old_copy(site, ledger):
    """A ledger with one of every event, and its back-up from after the first charge."""
    ledger.charge(request("2024Q1"))
    back_up = site.back_up()
    ledger.mark_round(FIRST, 0, "digest")
    ledger.decide(FIRST, True, "approver")
    ledger.record_published(FIRST, "manifest")
    ledger.charge(request("2024Q2", previous=FIRST, analyst="first"))
    caps = budget(cap(4.5, months=12), cap(8), cap(3, analyst="first"))
    ledger.amend(Amendment("payroll", caps, "Agreed", "steward", (Period.parse("2023Q4"),)))
    ledger.withdraw(FIRST, "A wrong extract")
    ledger.record_refusal("employers", "payroll", Period.parse("2024Q3"), "Too many bad rows")
    ledger.record_note("employers", "payroll", "planning", {"period": "2024Q1"})
    return back_up


def lose_journal(site):
    shutil.rmtree(site.folder / "private")


@pytest.mark.parametrize("fate", ["deleted", "emptied", "restored"])
def test_a_ledger_that_forgot_stops_every_account_until_it_is_rebuilt(site, ledger, old_copy, fate):
    whole = site.back_up()
    if fate == "deleted":
        site.delete()
    else:
        site.restore(old_copy if fate == "restored" else {})
    elsewhere = request("2024Q1", dataset="stays", budget=budget(account="patients"))
    for attempt in (
        lambda: ledger.preview([elsewhere]),
        lambda: ledger.charge(elsewhere),
        lambda: ledger.charge(request("2024Q1")),
        lambda: ledger.confirm(FIRST),
        lambda: ledger.find(SECOND),
        lambda: ledger.rounds(FIRST),
        lambda: ledger.mark_round(FIRST, 0, "redrawn"),
        lambda: ledger.amend(Amendment("payroll", budget(cap(99)), "More")),
        lambda: ledger.record_refusal("employers", "payroll", "2024Q1", "Behind"),
        ledger.heads,
        ledger.statement,
    ):
        with pytest.raises(LedgerError, match="veilpress ledger rebuild"):
            attempt()
    with pytest.raises(VerificationError, match="behind"):
        ledger.verify()

    assert ledger.rebuild() == (9 if fate == "restored" else 11)
    for table, rows in site.back_up().items():
        assert sorted(map(str, rows)) == sorted(map(str, whole[table]))
    assert ledger.rounds(FIRST) == {0: "digest"}
    assert ledger.rebuild() == 0
    ledger.confirm(SECOND)
    ledger.charge(elsewhere)


def test_a_back_up_that_lacks_only_a_mark_is_noticed(site, ledger):
    ledger.charge(request("2024Q1"))
    back_up = site.back_up()
    ledger.mark_round(FIRST, 0, "digest")
    site.restore(back_up)
    with pytest.raises(LedgerError, match="behind its journal"):
        ledger.confirm(FIRST)


def test_without_its_journal_a_rebuild_keeps_the_budget_and_draws_for_no_old_charge(site, ledger, old_copy):
    site.restore(old_copy)
    lose_journal(site)
    with pytest.raises(LedgerError, match="behind its mirror"):
        ledger.charge(request("2024Q3"))
    with pytest.raises(LedgerError, match="--without-journal"):
        ledger.rebuild()
    ledger.rebuild(without_journal=True)
    account = ledger.statement().accounts[0]
    assert (account.lifetime.rho, account.lifetime_cap.epsilon) == (0.19, 8)
    assert [charge.state for charge in account.charges] == ["withdrawn", "charged"]
    for old in (FIRST, SECOND):
        with pytest.raises(LedgerError, match="--revision 2"):
            ledger.confirm(old)
    with pytest.raises(LedgerError, match=r"lost with the journal.*--revision 2"):
        ledger.charge(request("2024Q2"))
    ledger.confirm(ledger.charge(request("2024Q2", revision=2)).release)
    site.delete()
    ledger.rebuild()
    with pytest.raises(LedgerError, match="--revision 2"):
        ledger.confirm(FIRST)


@pytest.mark.parametrize("content", [None, b"{", b"[]"])
def test_a_rebuild_past_a_hole_in_the_journal_keeps_what_comes_after_it(site, ledger, old_copy, content):
    site.delete()
    site.private.delete(journal_key(3))
    if content:
        site.private.put(journal_key(3), content)
    with pytest.raises(LedgerError, match="breaks off"):
        ledger.rebuild()
    ledger.rebuild(without_journal=True)
    assert (ledger.decision(FIRST).by, ledger.find(SECOND).plan) == ("approver", "plan of pay")
    with pytest.raises(LedgerError, match="record of what was drawn"):
        ledger.confirm(FIRST)


@pytest.mark.parametrize("uploaded", ["datapackage.json", "pay.csv"])
def test_a_published_release_whose_marks_were_rolled_back_is_not_drawn_again(site, ledger, uploaded):
    ledger.charge(request("2024Q1"))
    site.public.put(f"{FIRST}/{uploaded}", b"{}")
    with pytest.raises(LedgerError, match="record of what was drawn"):
        ledger.confirm(FIRST)


@pytest.mark.parametrize("listed", [True, False])
def test_a_release_that_went_out_is_not_drawn_again_when_ledger_and_journal_go_back_together(site, ledger, listed):
    ledger.charge(request("2024Q1"))
    back_up = site.back_up()
    ledger.mark_round(FIRST, 0, "digest")
    ledger.record_published(FIRST, "manifest", listed)
    site.restore(back_up)
    for sequence in (3, 4):
        site.private.delete(journal_key(sequence))
    with pytest.raises(LedgerError, match="behind its mirror"):
        ledger.confirm(FIRST)
    ledger.rebuild(without_journal=True)
    with pytest.raises(LedgerError, match="record of what was drawn"):
        ledger.confirm(FIRST)


def test_a_rebuild_takes_no_entry_on_the_word_of_a_retired_key(site, ledger):
    ledger.charge(request("2024Q1"))
    (caps, charge), whole = site.mirror(), site.back_up()
    retired, site.signer = site.signer, Signer.generate()
    links = [first_link(retired.public), next_link(retired, site.signer)]
    site.public.put("index.json", json.dumps({"keys": links}).encode())
    raised = Entry.after(
        charge.head, **{**caps.fields, "caps": [{**each, "rho": "99"} for each in caps.fields["caps"]]}
    )
    forged = Mirror.empty("employers").sealed_with(body_of([caps, charge, raised]), retired)
    site.public.put("ledger/employers.jsonl", forged)
    with pytest.raises(VerificationError, match="retired key"):
        ledger.rebuild(without_journal=True)
    assert site.back_up() == whole


def test_the_index_remembers_a_mirror_that_went_with_the_ledger(site, ledger):
    site.public.put("index.json", json.dumps({"ledgers": {"employers": {"length": 2, "hash": "0"}}}).encode())
    with pytest.raises(LedgerError, match="knows of more entries"):
        ledger.charge(request("2024Q1"))


def test_a_rebuild_writes_lost_copies_again(site, ledger, old_copy):
    mirror = site.public.get("ledger/employers.jsonl")
    site.public.delete("ledger/employers.jsonl")
    site.private.delete(journal_key(4))
    with pytest.raises(VerificationError, match="is gone"):
        ledger.verify()
    ledger.rebuild()
    assert ledger.verify().not_copied == 0
    assert site.public.get("ledger/employers.jsonl") == mirror


def test_a_rebuild_takes_nothing_from_a_changed_mirror_or_journal(site, ledger):
    ledger.charge(request("2024Q1"))
    site.restore({})
    for store, key in ((site.public, "ledger/employers.jsonl"), (site.private, journal_key(2))):
        content = store.get(key)
        store.put(key, content.replace(b"19/200", b"11/200"))
        with pytest.raises(VerificationError):
            ledger.rebuild(without_journal=True)
        assert not any(site.back_up().values())
        store.put(key, content)


def test_a_second_ledger_with_another_history_is_refused(site, ledger, tmp_path):
    other = type(site)(f"sqlite:///{tmp_path}/other.db", tmp_path / "other", site.signer)
    other.open().migrate()
    other.open().charge(request("2024Q1", "0.001"))
    ledger.charge(request("2024Q1"))
    for shared in ({"public": site.public}, {"private": site.private}):
        with pytest.raises(LedgerError, match="different histories"):
            other.open(**shared).charge(request("2024Q2"))


def test_the_database_refuses_to_change_or_delete_a_row(site, ledger):
    ledger.charge(request("2024Q1"))
    for table in TABLES:
        third = f"REPLACE INTO {table} SELECT * FROM {table}" if "sqlite" in site.url else f"TRUNCATE {table}"
        for statement in (f"UPDATE {table} SET account = 'other'", f"DELETE FROM {table}", third):
            with pytest.raises(sa.exc.DBAPIError, match="append-only"):
                site.sql(statement)


def test_verify_notices_a_change_to_any_event_column_or_total(site, ledger, old_copy):
    whole = site.back_up()
    assert ledger.verify().events == 11
    for table, at, column, old, new in (
        ("veilpress_events", 1, "text", "19/200", "11/200"),
        ("veilpress_events", 1, "fingerprint", "rows", "other"),
        ("veilpress_events", 2, "text", "{", "["),
        ("veilpress_events", 10, "text", "planning", "nothing"),
        ("veilpress_totals", 0, "cost", "19/", "11/"),
    ):
        rows = sorted(whole[table], key=lambda row: row["sequence"])
        rows[at] = {**rows[at], column: rows[at][column].replace(old, new)}
        site.restore({**whole, table: rows})
        with pytest.raises(VerificationError):
            ledger.verify()


def test_a_ledger_that_was_never_made_asks_for_init_and_makes_no_file(site):
    with pytest.raises(UsageError, match="veilpress init"):
        site.open().preview([request("2024Q1")])
    assert not list(site.folder.iterdir())


def test_the_tables_live_beside_airflows_and_refuse_a_newer_version(site):
    site.sql("CREATE TABLE alembic_version (version_num TEXT)", "INSERT INTO alembic_version VALUES ('airflow')")
    for _ in range(2):
        site.open().migrate()
    site.open().charge(request("2024Q1"))
    assert site.sql("SELECT * FROM alembic_version") == [("airflow",)]
    site.sql("UPDATE veilpress_version SET version_num = '9999'")
    for attempt in (site.open().migrate, site.open().statement):
        with pytest.raises(UsageError, match="newer Veilpress"):
            attempt()


def test_a_journal_from_a_newer_version_is_refused(site, ledger):
    site.private.put(journal_key(1), b'{"format": 3}')
    with pytest.raises(UsageError, match="newer Veilpress"):
        ledger.rebuild(without_journal=True)
