"""The services `seaweedfs` and `s3` of docker-compose.yml, as native processes on loopback."""

import json
import os
import secrets
import subprocess
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from urllib.request import urlopen

import boto3
import pytest

from harness.ports import S3, free_ports
from harness.s3 import PORT_FLAGS, S3Server, wait_for_bucket
from tests.airflow.deployment import compose_config, example_secrets
from tests.support.programs import program
from veilpress.errors import UsageError
from veilpress.stores import open_readable, open_store

BUCKETS = [f"veilpress-{name}" for name in ("private", "restricted", "public")]
IMAGE_FLAGS = ["-dir=data", "-master.volumePreallocate", "-master.volumeSizeLimitMB=1024"]
"""What the image's entrypoint puts before the command's own flags."""

pytestmark = pytest.mark.xdist_group("compose_store")


@dataclass
class Running:
    server: S3Server
    data: Path
    master: str


@pytest.fixture(scope="module")
def given():
    return example_secrets()


@pytest.fixture(scope="module")
def config(given):
    return json.loads(compose_config(given).stdout)


@pytest.fixture(scope="module")
def running(given, config, tmp_path_factory):
    folder, (front, *inner) = tmp_path_factory.mktemp("compose"), free_ports(S3, 1 + len(PORT_FLAGS))
    ports = dict(zip(PORT_FLAGS, inner, strict=True))
    (folder / "data").mkdir()
    (folder / "s3-identities").write_text(config["configs"]["s3-identities"]["content"])
    mode, *flags = (
        word.replace("=/tmp/", "=").replace("=/", "=") for word in config["services"]["seaweedfs"]["command"]
    )
    listen, connect = config["services"]["s3"]["command"]
    native = ["-s3.ip.bind=127.0.0.1", "-filer.localSocket=filer.sock", "-master.peers=none", "-volume.minFreeSpace=0"]
    native.append("-master.maxParallelVacuumPerServer=64")  # One volume at a time takes minutes, nearly all asleep.
    commands = (
        [program("weed"), mode, *IMAGE_FLAGS, *flags, *native, *(f"-{name}={port}" for name, port in ports.items())],
        [program("socat"), listen.replace("8333", f"{front},bind=127.0.0.1"), connect.replace("/socket/", "")],
    )
    server = S3Server(f"http://127.0.0.1:{front}", given["S3_ACCESS_KEY"], given["S3_SECRET_KEY"])
    with ExitStack() as stack, (folder / "log").open("wb") as log:
        for command in commands:
            process = subprocess.Popen(command, cwd=folder, env={"PATH": os.defpath}, stdout=log, stderr=log)
            stack.enter_context(process)
            stack.callback(process.kill)
        wait_for_bucket(server, process, folder / "log")
        for name in BUCKETS:
            boto3.client("s3", **server.options).create_bucket(Bucket=name)
        yield Running(server, folder / "data", f"http://127.0.0.1:{ports['master.port']}")


def test_no_port_of_seaweedfs_can_be_reached_from_another_container(config):
    seaweedfs, front = (config["services"][name] for name in ("seaweedfs", "s3"))
    assert (seaweedfs["network_mode"], seaweedfs.get("ports")) == ("none", None)
    assert [volume["source"] for volume in front["volumes"]] == ["s3-socket"]


def test_all_three_buckets_take_conditional_writes_and_need_next_to_no_disk(config, running):
    for name in BUCKETS:
        open_store(f"s3://{name}", running.server.options).check()
    assert sum(file.stat().st_blocks * 512 for file in running.data.glob("*.dat")) < 10 << 20
    assert "-volume.max=0" not in config["services"]["seaweedfs"]["command"], "it makes the count follow the free disk"


def test_anyone_reads_the_public_bucket_and_no_other(running):
    for name in BUCKETS:
        open_store(f"s3://{name}", running.server.options).put("key", b"x")
    assert [open_readable(f"{running.server.endpoint}/{name}").get("key") for name in BUCKETS] == [None, None, b"x"]
    with urlopen(f"{running.server.endpoint}/healthz") as answer:
        assert answer.status == 200
    with pytest.raises(UsageError, match="refused access"):
        open_store("s3://veilpress-private", running.server.options | {"aws_secret_access_key": "wrong"}).get("key")


def test_a_few_deleted_rows_among_much_else_leave_the_disk_at_the_next_vacuum(running):
    def on_disk():
        return any(rows in file.read_bytes() for file in running.data.glob("*.dat"))

    store, rows = open_store("s3://veilpress-private", running.server.options), secrets.token_bytes(2000)
    for number in range(60):  # Enough that each of the bucket's seven volumes keeps some.
        store.put(f"kept/{number}", secrets.token_bytes(50_000))
    store.put("snapshots/rows.parquet", rows)
    assert on_disk()
    store.delete("snapshots/rows.parquet")
    deadline = time.monotonic() + 120
    while on_disk() and time.monotonic() < deadline:
        time.sleep(0.5)
        urlopen(f"{running.master}/vol/vacuum").close()  # As the master does by itself, a few times an hour.
    assert not on_disk()
    assert len(store.get("kept/0")) == 50_000
