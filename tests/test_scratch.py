import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from veilpress.scratch import scratch_folder, sweep_scratch

HOLDER = """
import sys
from veilpress.scratch import scratch_folder
with scratch_folder() as folder:
    (folder / "snapshot.parquet").write_text("rows")
    print(folder, flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    folder = tmp_path / "tmp"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", None)
    return folder


def aged(folder, *names, days):
    folder.mkdir()
    for path in (*(folder / name for name in names), folder):
        path.touch()
        os.utime(path, (time.time() - days * 86400,) * 2)
    return folder


def test_the_next_run_deletes_a_killed_runs_rows_and_leaves_a_live_runs(temporary):
    with subprocess.Popen([sys.executable, "-c", HOLDER], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        rows = Path(run.stdout.readline().decode().strip(), "snapshot.parquet")
        for path in temporary.rglob("*"):
            os.utime(path, (0, 0))
        sweep_scratch()
        assert rows.read_text() == "rows"
        run.send_signal(signal.SIGKILL)
    assert rows.exists()
    with scratch_folder():
        assert not rows.exists()
    assert list(temporary.iterdir()) == []


def test_a_process_leaves_its_own_folders_which_only_its_user_can_open(temporary):
    with scratch_folder() as first, scratch_folder() as second:
        assert (first.is_dir(), list(second.iterdir())) == (True, [])
        assert {each.stat().st_mode & 0o777 for each in temporary.iterdir()} == {0o700}


def test_a_folder_without_a_lock_goes_only_if_it_is_plainly_an_idle_runs(temporary, tmp_path):
    aged(temporary / "veilpress-ab12cd_4", "snapshot.parquet", days=2)
    link = temporary / "veilpress-linklink"
    link.symlink_to(aged(tmp_path / "elsewhere", "snapshot.parquet", "veilpress.lock", days=2))
    kept = {
        aged(temporary / "veilpress-still_on", "snapshot.parquet", days=0.5),
        aged(temporary / "veilpress-projects", "snapshot.parquet", "spec.yaml", days=99),
        aged(temporary / "veilpress-demo", "snapshot.parquet", days=99),
        link,
    }
    sweep_scratch()
    assert set(temporary.iterdir()) == kept
    assert all((each / "snapshot.parquet").exists() for each in kept)
