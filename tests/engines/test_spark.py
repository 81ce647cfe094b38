"""All tests that need the cluster are in this file, because it takes long to start."""

import logging
import os
import time
import traceback
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from fractions import Fraction

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from harness.spark import cluster_environment
from harness.specs import wages, write_extracts, write_spec
from tests.support.programs import program
from tests.support.snapshots import COINS, LAYOUT, bounded_pay, sizes, snapshot
from tests.support.spending import PATIENTS, Hospital, weights_by_who
from veilpress import cluster
from veilpress.engines.local import open_local
from veilpress.engines.memory import MemoryEngine
from veilpress.engines.spark import SparkEngine, open_spark
from veilpress.errors import ExtractError, UnavailableError, UsageError, VeilpressError
from veilpress.home import Home
from veilpress.ingest import files, on_spark, parts
from veilpress.ingest.reading import read_extract
from veilpress.measure.noise import Noise
from veilpress.measure.rows import UNIT, Layout
from veilpress.measure.silence import silenced
from veilpress.spec.loading import load_spec
from veilpress.spec.periods import Period
from veilpress.stores.place import Place

pytestmark = pytest.mark.xdist_group("spark")

ON_SPARK = ("period: quarter", "period: quarter\nengine: spark")
SAMPLED = ("min_units: 10", "min_units: 10\n    sample: 0.7")
QUARTER = Period.parse("2024Q1")


@pytest.fixture(scope="module", autouse=True)
def context(tmp_path_factory):
    from pyspark import SparkContext

    program("java")
    with pytest.MonkeyPatch.context() as patch:
        for name, value in cluster_environment(tmp_path_factory.mktemp("spark")).items():
            patch.setenv(name, value)
        started = cluster.spark_context()
        yield started
        gateway = SparkContext._gateway
        started.stop()
        gateway.shutdown()
        gateway.proc.stdin.close()
        gateway.proc.wait()
        SparkContext._gateway = SparkContext._jvm = None


@pytest.fixture
def private(tmp_path):
    return Place(str(tmp_path / "private"))


@pytest.fixture
def opened(tmp_path, private):
    @contextmanager
    def open_(table, sample=1.0):
        pq.write_table(table, tmp_path / "snapshot.parquet")
        listing = parts.cut(tmp_path / "snapshot.parquet", cluster.private_store(private), "parts/", part_rows=7001)
        (tmp_path / "snapshot.parquet").rename(tmp_path / "only-for-the-driver.parquet")
        with open_spark(listing, private, table.column_names, LAYOUT, sample, COINS, shard_rows=3000) as engine:
            yield engine

    return open_


@pytest.mark.parametrize(("ids", "sample"), [("integer", 1.0), ("text", 0.6), ("row", 0.6)])
def test_both_engines_give_the_same_totals_before_noise(opened, ids, sample):
    def both(rows):
        return np.concatenate([sizes(rows), bounded_pay(rows)])

    table = snapshot(ids=ids)
    with opened(table, sample) as engine:
        assert engine.total(both).tolist() == MemoryEngine(table, LAYOUT, sample, COINS).total(both).tolist()


def test_a_recomputed_partition_has_the_same_sample_and_coins(opened, context, tmp_path):
    def resampled(rows):
        return np.nansum(rows.columns["pay"].round()[rows.sampling_key.below(0.5, len(rows))], keepdims=True).astype(
            np.int64
        )

    def dying_once(rows):
        if not died.exists():
            died.touch()
            os._exit(1)
        return resampled(rows)

    table, died = snapshot(), tmp_path / "died"
    with opened(table, 0.6) as engine:
        first = engine.total(resampled)
        engine.rdd.unpersist(blocking=True)
        engine.rdd._jrdd.rdd().cleanShuffleDependencies(True)
        again = engine.total(dying_once)
    with open_local(tmp_path / "only-for-the-driver.parquet", table.column_names, LAYOUT, 0.6, COINS, 3000) as local:
        assert first.tolist() == again.tolist() == local.total(resampled).tolist()
    assert died.exists()


def test_rows_are_summed_in_other_processes_and_never_handed_over(opened):
    driver = os.getpid()
    with opened(snapshot()) as engine:
        assert engine.total(lambda rows: np.array([os.getpid() == driver, 1], np.int64)).tolist() == [0, 7]
        with pytest.raises(TypeError, match="stay on the cluster"):
            engine.shards()


def test_executors_neither_warn_nor_log_nor_say_where_an_evaluator_failed(opened):
    def talkative(rows):
        with warnings.catch_warnings(record=True) as said:
            np.float64(1e308) * (len(rows) + 2)
            warnings.warn("a row", stacklevel=1)
        return np.array([len(said), logging.getLogger().isEnabledFor(logging.CRITICAL)], np.int64)

    with opened(snapshot()) as engine:
        assert engine.total(talkative).all()
        assert not engine.total(silenced(talkative)).any()
        with pytest.raises(VeilpressError, match="The cause is withheld"):
            engine.total(silenced(lambda rows: rows.columns["absent"]))


def test_a_failing_task_gives_no_value_away(opened):
    def failing(rows):
        raise ValueError(f"bad pay {int(np.nanmax(rows.columns['pay'])) * 31337}")

    with opened(snapshot()) as engine, pytest.raises(VeilpressError, match="failed with ValueError") as raised:
        engine.total(failing)
    sparks_own = "".join(traceback.format_exception(raised.value.__context__))
    assert "veilpress-error" in sparks_own
    assert "3133700" not in sparks_own + str(raised.value)


def test_a_changed_part_is_refused(opened, tmp_path):
    with opened(snapshot()) as engine:
        one, other, _ = (tmp_path / "private" / "parts").iterdir()
        one.write_bytes(other.read_bytes())
        with pytest.raises(UnavailableError, match="gone or changed"):
            engine.total(sizes)


def test_the_check_passes_and_leaves_nothing(private):
    cluster.check_cluster(private)
    assert cluster.private_store(private).keys() == []


def test_executors_with_another_version_are_refused(private, monkeypatch):
    monkeypatch.setattr(cluster, "__version__", "99")
    with pytest.raises(UsageError, match="Install Veilpress 99"):
        cluster.check_cluster(private)


def test_executors_that_do_not_share_the_private_store_are_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError, match="cannot read the private store"):
        cluster.check_cluster(Place("relative"))


def test_the_check_gives_up_on_a_cluster_with_no_free_executor(context, private, tmp_path, monkeypatch):
    def occupy(number):
        (tmp_path / f"busy-{number}").touch()
        while not (tmp_path / "done").exists():
            time.sleep(0.05)

    monkeypatch.setenv("VEILPRESS_SPARK_WAIT", "0.5")
    with ThreadPoolExecutor() as pool:
        job = pool.submit(context.parallelize([0, 1], 2).map(occupy).collect)
        try:
            while len(list(tmp_path.glob("busy-*"))) < 2 and not job.done():
                time.sleep(0.05)
            with pytest.raises(UnavailableError, match="No Spark executor answered"):
                cluster.check_cluster(private)
        finally:
            (tmp_path / "done").touch()


def test_the_cluster_listens_on_loopback_alone(context):
    driver = psutil.Process(context._gateway.proc.pid)
    sockets = [each for jvm in (driver, *driver.children()) for each in jvm.net_connections()]
    hosts = {each.laddr.ip.removeprefix("::ffff:") for each in sockets if each.status == psutil.CONN_LISTEN}
    assert hosts
    assert hosts <= {"127.0.0.1", "::1"}


@pytest.fixture
def blind_driver(monkeypatch):
    """Executors import these afresh, so only the driver loses them."""
    monkeypatch.delattr(files, "read")
    monkeypatch.delattr(parts.Part, "open")


@pytest.fixture
def exact_release(tmp_path, veilpress, monkeypatch):
    """Release with fixed coins and no noise, in a new home, and give the table."""
    monkeypatch.setattr(Noise, "gaussian", lambda _, totals, *__: totals)

    def release(*changes):
        monkeypatch.setenv("VEILPRESS_HOME", str(tmp_path / f"home-{len(changes)}"))
        home = Home.from_environment()
        veilpress("init")
        home.private.put("measurements/wages/pay/2024Q1/r1/coins", COINS.seed)
        outcome = veilpress("release", write_spec(tmp_path, *changes), "--period", "2024Q1")
        assert outcome.code == 0, outcome.err
        assert [key for key in home.private.keys("snapshots/") if not key.endswith(".json")] == []
        return home.public.get("wages/pay/2024Q1/r1/by_job.csv").decode().splitlines()

    return release


def test_a_release_is_the_same_on_spark_though_the_driver_reads_no_row(exact_release, tmp_path, monkeypatch, request):
    pq.write_table(wages(), tmp_path / "2024Q1.parquet", row_group_size=500)
    local = exact_release(SAMPLED)
    monkeypatch.setattr(on_spark, "PART_ROWS", 1500)
    request.getfixturevalue("blind_driver")
    assert exact_release(SAMPLED, ON_SPARK) == local
    assert len(local) > 3


def test_units_pay_on_spark_from_the_allowance_that_they_began_on_one_machine(tmp_path, monkeypatch, request):
    def noting_weights(engine, _):
        hospital.seen[run.release("counts")] = (Fraction(1, 8), total(engine, weights_by_who).tolist())
        return np.zeros(PATIENTS, np.int64)

    total = SparkEngine.total
    with Hospital(tmp_path, {}).watched() as hospital:
        hospital.release("visits", 2019, [0, 4])
        hospital.release("stays", 2019, [0, 3])
        hospital.specs["stays"] = hospital.write_spec("stays", ("period: year", "period: year\nengine: spark"))
        run, extract = hospital.run("stays", 2020, [3, 1, 0, 4, 0, 3]), tmp_path / "stays-2020.parquet"
        pq.write_table(pq.read_table(extract), extract, row_group_size=3)
        monkeypatch.setattr(on_spark, "PART_ROWS", 3)
        monkeypatch.setattr(SparkEngine, "total", noting_weights)
        request.getfixturevalue("blind_driver")
        assert len(set(hospital.weights(hospital.measure(hospital.charge_unchecked(run))))) > 2
        hospital.assert_each_paid_once()


def test_an_extract_that_the_driver_must_read_is_still_measured_on_spark(exact_release, tmp_path, monkeypatch):
    pq.write_table(pa.concat_tables([wages()] * 2), tmp_path / "2024Q1.parquet")
    changes = ("source:", "source:\n  drop_duplicates: true"), ("[units, p50]", "[units]")
    local = exact_release(*changes)
    monkeypatch.delattr("veilpress.engines.choosing.MemoryEngine")
    assert exact_release(*changes, ON_SPARK) == local


def test_flows_are_linked_on_the_driver_and_measured_on_spark(exact_release, tmp_path, monkeypatch):
    write_extracts(tmp_path, "2023Q4", "2024Q1")
    flow = ("budget:", "  flow: {role: dimension, derive: {flow: {id: employer}}}\nbudget:")
    changes = flow, ("[job]\n        measure: pay", "[flow]"), ("[units, p50]", "[units]")
    local = exact_release(*changes)
    monkeypatch.delattr("veilpress.engines.choosing.MemoryEngine")
    assert exact_release(*changes, ON_SPARK) == local
    assert any("leaver" in line for line in local)


def test_weights_measures_parents_and_overlapping_groups_are_the_same_on_spark(
    exact_release, tmp_path, monkeypatch, request
):
    random, rows = np.random.default_rng(0), wages()
    more = {"workers": random.gamma(2, 9, len(rows)), "hours": random.normal(38, 5, len(rows))}
    more |= {name: random.choice(["x", "y", ""], len(rows), p=[0.6, 0.39, 0.01]) for name in ("first", "second")}
    pq.write_table(pa.table(rows.to_pydict() | more), tmp_path / "2024Q1.parquet", row_group_size=500)
    (tmp_path / "jobs.csv").write_text("job,trade\n01,a\n02,a\n03,b\n")
    columns = """\
  skill: {role: dimension, each_of: [first, second], codes: [x, y]}
  hours: {role: measure, bounds: [0, 100]}
  workers: {role: weight, bounds: [0, 200]}
"""
    changes = [
        ("codes: [01, 02, 03]}\n", "codes: jobs.csv, parents: [trade]}\n" + columns),
        ("by: [job]", "by: [trade, skill]\n        weight: workers"),
        ("measure: pay\n        per: unit", "measure: [pay, hours]\n        per: row"),
        ("[units, p50]", "[distinct_units, weighted, mean]"),
    ]
    local = exact_release(*changes)
    monkeypatch.setattr(on_spark, "PART_ROWS", 1500)
    request.getfixturevalue("blind_driver")
    assert exact_release(*changes, ON_SPARK) == local
    assert {"trade", "distinct_units", "weighted", "hours_mean"} < set(local[0].replace('"', "").split(","))
    assert len(local) == 1 + 3 * 2


def test_files_on_s3_with_other_types_of_id_give_the_local_readers_result(tmp_path, s3_server, s3_url):
    options = s3_server.options
    places = {name: Place(f"{s3_url}/{name}", options) for name in ("private", "public")}
    home = Home(tmp_path, f"sqlite:///{tmp_path}/none.db", places, connection=lambda _: Place("", options))
    named = pa.table({"employer": ["7", "Acme", None, "8"], "job": ["01", "02", "02", "99"], "pay": [3e4] * 4})
    pq.write_table(wages(), tmp_path / "a")
    pyarrow.csv.write_csv(named, tmp_path / "b")
    for name in "ab":
        cluster.private_store(Place(s3_url, options)).put(f"in/{name}", tmp_path / name)
    spec = load_spec(write_spec(tmp_path, ('"{period}.parquet"', f"{s3_url}/in/\n  connection: bucket")))
    (tmp_path / "spark").mkdir()

    local = read_extract(spec, QUARTER, None, tmp_path, home)
    spread = on_spark.read_extract(spec, QUARTER, None, tmp_path / "spark", home, "parts/")
    assert (spread.fingerprint, spread.profile) == (local.fingerprint, local.profile)
    listing, layout = parts.PartListing.read(spread.rows), Layout.of(spec, "pay")
    with open_spark(listing, home.places["private"], [UNIT, *layout.names], layout, 1, COINS) as engine:
        whole = MemoryEngine(pq.read_table(local.rows), layout, 1, COINS)
        assert engine.total(sizes).tolist() == whole.total(sizes).tolist()


@pytest.mark.parametrize(
    ("extract", "expectations", "cause"),
    [
        (wages().drop_columns("pay"), "[]", 'no column "pay"'),
        (wages().set_column(0, "employer", pa.array(["Secret 1", "Secret-1"] * 1500)), "[]", "employer.spelling"),
        (wages().set_column(1, "job", pa.repeat("Secret", 3000)), "[]", "not in the code list"),
        (wages(), "[{type: expect_column_mean_to_be_between, column: pay, max_value: 9}]", "fails expect_column_mean"),
    ],
)
def test_executors_refuse_a_bad_extract(home, veilpress, tmp_path, blind_driver, extract, expectations, cause):
    pq.write_table(extract, tmp_path / "2024Q1.parquet")
    spec = write_spec(tmp_path, ON_SPARK, ("budget:", f"validation: {{expectations: {expectations}}}\nbudget:"))
    outcome = veilpress("release", spec, "--period", "2024Q1")
    assert outcome.code == 3
    assert cause in outcome.err
    assert "Secret" not in outcome.err
    assert home.ledger.charges("wages", "pay") == []
    assert [key for key in home.private.keys("snapshots/") if not key.endswith(".json")] == []


def test_executors_read_a_delta_tables_latest_rows_and_refuse_a_line_that_is_cut_off(home, tmp_path):
    write_deltalake(tmp_path / "pay", wages(), partition_by=["job"])
    DeltaTable(tmp_path / "pay").delete("employer < 100")
    spec = load_spec(write_spec(tmp_path, ('"{period}.parquet"', "pay")))
    (tmp_path / "spark").mkdir()
    local = read_extract(spec, QUARTER, None, tmp_path, home)
    spread = on_spark.read_extract(spec, QUARTER, None, tmp_path / "spark", home, "parts/")
    assert spread.fingerprint == local.fingerprint
    assert spread.profile["kept"] == sum(employer >= 100 for employer in wages()["employer"].to_pylist())

    (tmp_path / "cut.csv").write_text('employer,job,pay\n"target\n"8",02,6\n')
    with pytest.raises(ExtractError, match="quotation mark"):
        on_spark.read_extract(spec, QUARTER, str(tmp_path / "cut.csv"), tmp_path / "spark", home, "parts/")
