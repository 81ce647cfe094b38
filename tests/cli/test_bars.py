import os
import pty
import re
import sys
import threading
from contextlib import contextmanager, suppress

import pytest

from harness.specs import write_extracts, write_spec
from veilpress.cli import main
from veilpress.pipeline import steps
from veilpress.pipeline.run import Run
from veilpress.progress import draw_bar, follow, log, step
from veilpress.spec.loading import load_spec

ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


@contextmanager
def terminal(monkeypatch):
    """Standard error is a real terminal. The list gets what is written to it."""
    reader, writer = pty.openpty()
    written = []

    def read():
        with suppress(OSError):
            while chunk := os.read(reader, 1 << 16):
                written.append(chunk)

    watcher = threading.Thread(target=read)
    watcher.start()
    with monkeypatch.context() as patch, open(writer, "w", encoding="utf-8") as stream:
        patch.setenv("TERM", "xterm-256color")
        patch.setattr(sys, "stderr", stream)
        yield written
    watcher.join()
    os.close(reader)


@pytest.fixture
def command(monkeypatch):
    """Runs a function as the command line runs a subcommand."""

    def run(work):
        monkeypatch.setattr("veilpress.cli.schema.run", lambda _: work())
        assert main(["schema"]) == 0

    return run


def half_done():
    with step("Working"):
        follow(lambda: 0.5)
        log.info("A line [with brackets]")


def test_a_terminal_gets_a_bar_that_holds_no_figure_and_keeps_the_lines_whole(command, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    with terminal(monkeypatch) as written:
        command(half_done)
    shown = ESCAPES.sub("", b"".join(written).decode())
    assert {"Working ...", "A line [with brackets]"} <= set(shown.splitlines())
    assert max(map(len, re.findall("━+", shown))) == 15
    assert not re.search(r"\d", shown)


def test_a_pipe_gets_the_lines_alone_even_if_colour_is_forced(command, capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    command(half_done)
    assert capsys.readouterr() == ("", "Working ...\nA line [with brackets]\n")


def test_the_bar_of_a_release_follows_the_share_of_its_charge_that_is_used(tmp_path, home):
    shares = []

    @contextmanager
    def recorded(under_way):
        yield
        shares.append(under_way.done and under_way.done())

    write_extracts(tmp_path, "2024Q1")
    run = Run.of(home, load_spec(write_spec(tmp_path)), "2024Q1")
    steps.prepare(run)
    steps.charge(run, snapshot := steps.ingest(run))
    before, level = draw_bar.set(recorded), log.level
    log.setLevel("INFO")
    try:
        steps.measure(run, "pay", snapshot)
    finally:
        draw_bar.reset(before)
        log.setLevel(level)
    assert shares == [pytest.approx(1, abs=0.01)]
