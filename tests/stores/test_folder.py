import errno
import fcntl
import os
import signal
import stat
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from veilpress.errors import UnavailableError
from veilpress.stores import open_store

KILLED_WRITER = """
import os, signal, sys
from veilpress.stores import open_store
os.replace = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
open_store(sys.argv[1]).put("key", b"new")
"""


def files_in(folder):
    return [path.name for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock"]


def test_a_writer_killed_while_it_holds_the_lock_blocks_nobody_and_its_stray_is_swept(tmp_path):
    store = open_store(str(tmp_path))
    store.put("key", b"old")
    assert subprocess.run([sys.executable, "-c", KILLED_WRITER, tmp_path]).returncode == -signal.SIGKILL
    assert (store.keys(), store.get("key"), len(files_in(tmp_path))) == (["key"], b"old", 2)
    assert store.swap("key", b"old", b"newer")
    store.check()
    assert files_in(tmp_path) == ["key"]


@pytest.fixture
def nfs(monkeypatch):
    """Each thread is a machine: a lock on a folder is local, and an exclusive one needs a file open for writing."""
    flock, replace = fcntl.flock, os.replace

    def shared_by_files_alone(file, how):
        descriptor = file if isinstance(file, int) else file.fileno()
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            return
        if how & fcntl.LOCK_EX and fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY:
            raise OSError(errno.EBADF, os.strerror(errno.EBADF))
        flock(descriptor, how)

    def over_the_network(*paths):
        time.sleep(0.02)
        replace(*paths)

    monkeypatch.setattr(fcntl, "flock", shared_by_files_alone)
    monkeypatch.setattr(os, "replace", over_the_network)


def winners(write, machines=8):
    start = threading.Barrier(machines)

    def race(number):
        start.wait()
        return write(b"%d" % number)

    with ThreadPoolExecutor(machines) as pool:
        return [b"%d" % number for number, won in enumerate(pool.map(race, range(machines))) if won]


@pytest.mark.parametrize("hard_links", [True, False])
def test_of_many_machines_on_nfs_one_creates_and_one_swaps(tmp_path, nfs, monkeypatch, hard_links):
    def no_links(*_):
        raise OSError(errno.EPERM, os.strerror(errno.EPERM))

    if not hard_links:
        monkeypatch.setattr(os, "link", no_links)
    store = open_store(str(tmp_path))
    assert winners(lambda content: store.create("key", content)) == [first := store.get("key")]
    assert winners(lambda content: store.swap("key", first, b"+" + content)) == [store.get("key")[1:]]


def test_a_machine_that_has_cached_an_objects_absence_does_not_replace_it(tmp_path, monkeypatch):
    store = open_store(str(tmp_path))
    store.put("key", b"first")
    monkeypatch.setattr(Path, "is_file", lambda _: False)
    assert not store.create("key", b"second")
    assert store.get("key") == b"first"


def test_another_machines_sweep_leaves_an_unfinished_write_alone(tmp_path, nfs):
    store = open_store(str(tmp_path))
    with store._staged(b"rows") as staged:
        store.check()
        assert staged.exists()


def test_an_object_can_be_deleted_from_a_copy_that_left_the_locks_out(tmp_path):
    (tmp_path / "key").write_bytes(b"rows")
    open_store(str(tmp_path)).delete("key")
    assert files_in(tmp_path) == []


def test_a_full_disk_keeps_the_old_object_and_leaves_no_stray(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    store = open_store(str(tmp_path))
    store.put("key", b"old")
    monkeypatch.setattr(os, "fsync", full)
    for write in (lambda: store.put("key", b"new"), lambda: store.create("other", b"new"), store.check):
        with pytest.raises(UnavailableError, match="No space left"):
            write()
    assert (store.get("key"), files_in(tmp_path)) == (b"old", ["key"])


def test_only_the_owner_can_read_a_secret_store(tmp_path):
    open_store(str(tmp_path / "private"), secret=True).put("a/b", b"rows")
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (tmp_path / "private", *(tmp_path / "private").rglob("*"))]
    assert {mode & 0o077 for mode in modes} == {0}


def test_a_file_url_is_the_same_store_as_its_folder(tmp_path):
    open_store((tmp_path / "a b").as_uri()).put("key", b"x")
    assert (tmp_path / "a b" / "key").read_bytes() == b"x"


def test_a_link_into_the_public_store_lies_in_it(tmp_path):
    (tmp_path / "public" / "inner").mkdir(parents=True)
    (tmp_path / "private").symlink_to(tmp_path / "public" / "inner")
    assert open_store(str(tmp_path / "private")).lies_in(open_store(str(tmp_path / "public")))


def test_a_file_where_the_folder_should_be_is_explained(tmp_path):
    (tmp_path / "store").touch()
    with pytest.raises(UnavailableError, match="cannot be written"):
        open_store(str(tmp_path / "store")).check()
