import socket

import pytest

from tests.support.s3 import FaultyProxy

pytestmark = pytest.mark.xdist_group("faults")


def assert_plainly_failed(ended, code=1):
    assert (ended.code, ended.output.count("error: "), 'File "' in ended.output) == (code, 1, False), ended.output


def through(proxy):
    return {"AWS_ENDPOINT_URL": proxy.server.endpoint}


def test_writes_that_succeed_but_report_failure_are_not_made_twice(fault_injection, s3_server):
    deployment, spoilt = fault_injection("sqlite+s3"), set()
    period = deployment.new_period()

    def first_try(method, path):
        parts = ("round-0000", "ledger/employers", "datapackage.json", "index/", "release.json")
        part = next((part for part in parts if part in path and part not in spoilt), None)
        return (method == "PUT" and part and (spoilt.add(part) or "lost_answer")) or None

    with FaultyProxy(s3_server) as proxy:
        proxy.choose = first_try
        [ended] = deployment.run(deployment.job(period, through(proxy)))
    assert (ended.code, proxy.injected) == (0, 5), ended.output
    deployment.assert_released_once(period)


@pytest.mark.parametrize("path", ["ledger/employers", "round-0001", "datapackage.json"])
def test_a_store_that_goes_down_in_a_release_loses_nothing(fault_injection, s3_server, path):
    deployment = fault_injection("sqlite+s3")
    period = deployment.new_period()
    with FaultyProxy(s3_server) as proxy:
        proxy.fail("error", path=path, times=1000)
        assert_plainly_failed(*deployment.run(deployment.job(period, through(proxy))))
    if path == "ledger/employers":
        assert deployment.home.private.keys("measurements/") == []
    deployment.recover(period)


def test_a_server_that_ignores_conditions_is_refused_before_the_charge(fault_injection, s3_server):
    deployment = fault_injection("sqlite+s3")
    with FaultyProxy(s3_server) as proxy:
        proxy.ignores_conditions = True
        assert_plainly_failed(*deployment.run(deployment.job(deployment.new_period(), through(proxy))), code=2)
    assert deployment.charged() == []


@pytest.mark.parametrize("part", ["store", "ledger"])
def test_an_unreachable_part_is_reported_before_the_charge(fault_injection, part):
    deployment = fault_injection("sqlite+s3")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = "{}:{}".format(*closed.getsockname())
        environment = {
            "store": {"AWS_ENDPOINT_URL": f"http://{address}"},
            "ledger": {"VEILPRESS_LEDGER_URL": f"postgresql://user:hush@{address}/ledger"},
        }[part]
        [ended] = deployment.run(deployment.job(deployment.new_period(), environment))
    assert_plainly_failed(ended)
    assert ("hush" in ended.output, deployment.charged()) == (False, [])


@pytest.mark.parametrize("largest_file", [1_000, 16_000])
def test_a_disk_that_takes_no_more_loses_nothing(fault_injection, largest_file):
    deployment = fault_injection("sqlite+folder")
    period = deployment.new_period()
    assert_plainly_failed(*deployment.run(deployment.job(period, largest_file=largest_file)))
    deployment.recover(period)
    deployment.assert_ledger_verifies()
