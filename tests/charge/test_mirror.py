import hashlib
import json
import subprocess
import sys

import pytest

from harness.ledgers import Site, budget, cap, request
from tests.support.programs import program
from veilpress.charge.ledger import Amendment
from veilpress.errors import LedgerError, UsageError, VerificationError
from veilpress.formats.mirror import Entry, Mirror, body_of, canonical, verify_mirror
from veilpress.signing.keyring import Keyring, first_link, next_link
from veilpress.signing.keys import Signer
from veilpress.spec.periods import Period

KEY = "ledger/employers.jsonl"


@pytest.fixture
def site(tmp_path):
    """A mirror's bytes do not depend on the database."""
    return Site(f"sqlite:///{tmp_path}/ledger.db", tmp_path, Signer.generate())


def test_a_charge_is_in_the_signed_mirror_when_it_returns(site, ledger):
    charge = ledger.charge(request("2024Q1"))
    caps, last = site.mirror()
    assert (last.release, last.position, last.hash) == (charge.release, charge.position, charge.hash)
    assert last.fields["follows"] == hashlib.sha256(caps.line.encode()).hexdigest()
    assert ledger.heads() == {"employers": last.head}


def test_any_changed_added_or_missing_byte_fails(site, ledger):
    ledger.charge(request("2024Q1"))
    content, keyring = site.public.get(KEY), Keyring((site.signer.public,))
    for at in range(len(content)):
        before, after = content[:at], content[at + 1 :]
        for changed in (
            before + bytes([content[at] ^ 1]) + after,
            before + b" " + content[at:],
            before + after,
            before,
        ):
            with pytest.raises(VerificationError):
                verify_mirror(changed, "employers", keyring)
    with pytest.raises(VerificationError):
        verify_mirror(content + b"\n", "employers", keyring)


def test_a_mirror_does_not_pass_for_another_account_or_key(site, ledger):
    ledger.charge(request("2024Q1"))
    for account, signer in (("patients", site.signer), ("employers", Signer.generate())):
        with pytest.raises(VerificationError, match="signature"):
            verify_mirror(site.public.get(KEY), account, Keyring((signer.public,)))


def test_a_signed_mirror_with_a_broken_chain_or_a_newer_format_fails(site, ledger):
    ledger.charge_all([request("2024Q1"), request("2024Q2")])
    caps, _, second = site.mirror()
    site.public.put(KEY, Mirror.empty("employers").sealed_with(body_of([caps, second]), site.signer))
    with pytest.raises(VerificationError, match="breaks at line 2"):
        site.mirror()
    newer = Entry(canonical({**caps.fields, "format": 4}))
    site.public.put(KEY, Mirror.empty("employers").sealed_with(body_of([newer]), site.signer))
    with pytest.raises(UsageError, match="newer"):
        site.mirror()


def test_stock_minisign_accepts_the_seal(site, ledger, tmp_path):
    ledger.charge(request("2024Q1"))
    *entries, seal = site.public.get(KEY).splitlines(keepends=True)
    (tmp_path / "entries").write_bytes(b"".join(entries))
    (tmp_path / "entries.minisig").write_text(json.loads(seal)["signature"])
    command = [program("minisign"), "-Vm", tmp_path / "entries", "-P", site.signer.public.line]
    assert subprocess.run(command, capture_output=True).returncode == 0


def test_nothing_private_reaches_the_mirror_or_its_hashes(tmp_path):
    signer, mirrors = Signer.generate(), []
    for word in ("marked", "planted"):
        site = Site(f"sqlite:///{tmp_path}/{word}.db", tmp_path / word, signer)
        ledger, caps = site.open(), [cap(7), cap(3, analyst=word)]
        ledger.migrate()
        private = dict.fromkeys(("plan", "fingerprint", "snapshot", "analyst"), word)
        charged = ledger.charge(request("2024Q1", budget=budget(*caps), **private)).release
        ledger.mark_round(charged, 0, word)
        ledger.decide(charged, True, word)
        ledger.record_published(charged, word, listed=False)
        ledger.record_note("employers", "payroll", word, {word: word})
        for _ in word:
            ledger.record_refusal("employers", "payroll", Period.parse("2024Q2"), word)
        ledger.amend(Amendment("payroll", budget(cap(8), caps[1]), word, word, (Period.parse("2024Q2"),)))
        ledger.withdraw(charged, word)
        assert site.public.keys() == [KEY]
        assert word.encode() not in site.public.get(KEY)
        mirrors.append(site.mirror())
    same_day = len({entry.fields["date"] for mirror in mirrors for entry in mirror}) == 1
    assert mirrors[0] == mirrors[1] or not same_day


def test_a_changed_mirror_is_never_signed_again(site, ledger):
    charged = ledger.charge_all([request("2024Q1"), request("2024Q2")])[0].release
    changed = site.public.get(KEY).replace(b"19/200", b"11/200", 1)
    site.public.put(KEY, changed)
    for attempt in (lambda: ledger.confirm(charged), lambda: ledger.charge(request("2024Q3")), ledger.heads):
        with pytest.raises(LedgerError, match="damaged"):
            attempt()
    assert site.public.get(KEY) == changed
    assert len(ledger.charges("payroll", "pay")) == 2
    site.public.delete(KEY)
    ledger.rebuild()
    assert len(site.mirror()) == 3


def test_after_a_rotation_the_new_key_signs_the_mirror_and_the_old_one_leaves_it(site, ledger):
    ledger.charge(request("2024Q1"))
    old, new = site.signer, Signer.generate()
    site.public.put("index.json", json.dumps({"keys": [first_link(old.public), next_link(old, new)]}).encode())
    site.signer = new
    assert ledger.verify().events == 2
    ledger.heads()
    site.open(signer=lambda: old).heads()
    assert len(site.mirror()) == 2


def test_a_worker_with_a_retired_key_signs_no_new_line_and_so_draws_nothing(site, ledger):
    ledger.charge(request("2024Q1"))
    stale, site.signer = site.signer, Signer.generate()
    links = [first_link(stale.public), next_link(stale, site.signer)]
    site.public.put("index.json", json.dumps({"keys": links}).encode())
    before, late = site.public.get(KEY), request("2024Q2")
    worker = site.open(signer=lambda: stale)
    for attempt in (lambda: worker.charge(late), lambda: worker.confirm(late.release)):
        with pytest.raises(UsageError, match="was retired"):
            attempt()
    assert site.public.get(KEY) == before
    ledger.charge(late)
    assert [entry.type for entry in site.mirror()] == ["caps", "charge", "charge"]


def test_a_key_that_consumers_do_not_know_amends_nothing(site, ledger):
    ledger.charge(request("2024Q1"))
    site.public.put("index.json", json.dumps({"keys": [first_link(site.signer.public)]}).encode())
    with pytest.raises(VerificationError, match="not signed by"):
        site.open(signer=Signer.generate).amend(Amendment("payroll", budget(cap(9)), "More"))
    assert len(site.mirror()) == 2


def test_a_consumer_needs_no_database_library():
    code = "import sys, veilpress.formats.mirror; sys.exit('sqlalchemy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
