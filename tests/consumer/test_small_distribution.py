"""The verifier's own wheel, built by way of its source distribution, and the instructions that name it."""

import os
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import Distribution, distribution
from pathlib import Path

import pytest

from harness.web import recorded_site
from tests.support.manual import examples
from tests.support.programs import program
from tests.support.releases import key_file, published
from veilpress.consumer.repository import trusted_key
from veilpress.home import Home
from veilpress.pipeline.setup import initialise
from veilpress.publish.keys import rotate_key

ROOT = Path(__file__).parents[2]
RELEASE = "payroll/pay/2024Q1/r1"
NEEDED = ("cryptography", "cffi", "pycparser", "urllib3")
POSIX_ONLY = ("fcntl", "grp", "pwd", "resource", "termios")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT / "verifier"], check=True)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def installed(wheel, tmp_path_factory):
    """A folder that holds the verifier, its dependencies and its command, which can import nothing else."""
    folder = tmp_path_factory.mktemp("installed")
    zipfile.ZipFile(wheel).extractall(folder)
    for needed in map(distribution, NEEDED):
        for name in {file.parts[0] for file in needed.files} - {"..", "__pycache__"}:
            (folder / name).symlink_to(needed.locate_file(name))
    (folder / "veilpress-verify").write_text(
        f"#!{sys.executable} -S\nimport sys\nsys.modules.update(dict.fromkeys({POSIX_ONLY}))\n"
        "from importlib.metadata import entry_points\n"
        "sys.exit(entry_points(group='console_scripts')['veilpress-verify'].load()())\n"
    )
    (folder / "veilpress-verify").chmod(0o755)
    return folder


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    home = Home.from_environment({"VEILPRESS_HOME": str(tmp_path_factory.mktemp("home"))})
    initialise(home)
    (home.folder / "first.pub").write_text(home.signer.public.text)
    rotate_key(home)
    published(home, RELEASE)
    with recorded_site(home.public.root) as site:
        yield home, site.url


@pytest.fixture
def shell(installed, store, tmp_path):
    """Runs lines where the publisher's key lies."""
    (tmp_path / "release.pub").write_bytes(key_file(store[0]).read_bytes())
    program("minisign"), program("curl")
    environment = os.environ | {"PATH": f"{installed}:{os.environ['PATH']}", "PYTHONPATH": "", "no_proxy": "127.0.0.1"}

    def run(lines, code=0):
        ended = subprocess.run(["sh", "-ec", lines], cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert ended.returncode == code, ended.stderr
        return ended.stdout + ended.stderr

    return run


def test_it_shares_no_file_or_command_with_the_full_one_and_needs_two_libraries(wheel, installed):
    full = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    small = Distribution.at(next(installed.glob("veilpress_verify-*.dist-info")))
    tops = {name.partition("/")[0] for name in zipfile.ZipFile(wheel).namelist()}
    assert tops == {"veilpress_verify", f"veilpress_verify-{distribution('veilpress').version}.dist-info"}
    assert [each.name for each in small.entry_points] == ["veilpress-verify"] != list(full["scripts"])
    required = [each for each in small.requires if "extra" not in each]
    assert (len(required), set(required) <= set(full["dependencies"])) == (2, True)
    assert not [file for file in (installed / "veilpress_verify").rglob("*.py") if b"fcntl" in file.read_bytes()]


def test_it_reads_a_folder_and_names_what_an_s3_address_needs(shell, store, tmp_path):
    home, _ = store
    (tmp_path / "release.pub").write_text(home.signer.public.text, "utf-16", newline="\r\n")
    assert "Verified 1 release" in shell(f"veilpress-verify verify {home.public.url()} --key release.pub --state state")
    assert "HTTPS address" in shell("veilpress-verify verify s3://bucket --key release.pub", code=2)


def test_the_manual_s_commands_work_as_written(shell, store, tmp_path):
    home, url = store
    *blocks, rotation = (each.replace("https://stats.example.org/public", url) for each in examples("consumer")["sh"])
    assert shell("".join(blocks)).count("Signature and comment signature verified") == 2
    assert (tmp_path / "pay.csv").read_bytes() == home.public.get(f"{RELEASE}/pay.csv")

    held, wanted = trusted_key(home.folder / "first.pub"), home.signer.public
    (tmp_path / "release.pub").write_text(held.text)
    shell("minisign -V -p release.pub -m index.json", code=1)
    shell(rotation.replace("WANTED", wanted.id).replace("HELD", held.id))
    shell(f"minisign -V -p {wanted.id}.pub -m index.json")
