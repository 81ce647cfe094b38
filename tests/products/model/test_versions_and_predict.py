import csv
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.models import publish_version, true_median, write_model_spec
from veilpress.mechanisms.model.scores import Feature
from veilpress.products.model.forecaster import Input
from veilpress.publish.releasing import withdraw

HEADER = "job,manager,years\n"
MEDIAN = true_median(7, 0, 10)


@pytest.fixture
def spec(home, tmp_path):
    publish_version(home, "2024-01/r1")
    return write_model_spec(tmp_path)


@pytest.fixture
def predict(veilpress, spec, tmp_path):
    def run(content=f"{HEADER}007,false,10\n"):
        (tmp_path / "jobs.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return veilpress("predict", spec, "--input", tmp_path / "jobs.csv")

    return run


@pytest.fixture
def states(veilpress, spec):
    return lambda: [line["state"] for line in json.loads(veilpress("model", "versions", spec, "--json").out)]


def rows_of(outcome):
    assert outcome.code == 0, outcome.err
    return list(csv.DictReader(io.StringIO(outcome.out)))


def level(outcome):
    return round(float(rows_of(outcome)[0]["p50"]) / MEDIAN)


def test_predict_prints_the_inputs_columns_as_they_were_and_a_median_within_its_range(predict):
    (row,) = rows_of(predict('\ufeffnote;years;job;manager\n"a;\n""b""";10.0;007;FALSE'))
    assert list(row.items())[:4] == [("note", 'a;\n"b"'), ("years", "10.0"), ("job", "007"), ("manager", "FALSE")]
    assert list(row)[4:] == ["p10", "p50", "p90"]
    assert float(row["p10"]) < float(row["p50"]) < float(row["p90"])
    assert float(row["p50"]) == pytest.approx(MEDIAN, rel=0.1)


def test_old_codes_are_recoded_and_measures_clamped_as_in_training(predict):
    first, second = rows_of(predict(f"{HEADER}007,true,40\nold,true,400\n"))
    assert first["p50"] == second["p50"]


def test_a_loose_spelling_counts_only_where_it_fits_one_code():
    codes = Input(Feature("job", 5), "job", ["01", "1", "002", "Head Chef", "other"], takes_unknown=True)
    assert codes.levels(["01", "1", "001", "2.0", "head  CHEF", "baker"]).tolist() == [0, 1, 4, 2, 3, 4]


def test_parquet_gives_the_same_as_csv_and_no_rows_give_a_header(predict):
    buffer = io.BytesIO()
    pq.write_table(pa.table({"job": ["007"], "manager": [False], "years": [10]}), buffer)
    assert predict(buffer.getvalue()).out == predict().out
    assert predict(HEADER).out == "job,manager,years,p10,p50,p90\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"{HEADER}007,true,1\nSECRET,true,1\n", 'Row 2 of the input: "job" has an unknown code. The nearest'),
        (f"{HEADER}007,SECRET,1\n", '"manager" has an unknown code. The codes are: false, true'),
        (f"{HEADER}007,true,SECRET\n", '"years" is not a number'),
        (f"{HEADER}007,true,nan\n", '"years" is not a number'),
        (f"{HEADER}007,true,-1\n", '"years" is missing'),
        (f"{HEADER},true,1\n", '"job" is missing'),
        (f"{HEADER}007,SECRET\n", "as many fields"),
        ("job,job,manager\n007,007,true\n", "Missing or repeated: job, years"),
        ("job,manager,years,p50\n007,true,1,2\n", '"p50" already'),
        (b"\xff\xfe\x00", "UTF-8"),
        (b"", "with a header"),
    ],
)
def test_a_bad_input_gets_one_clear_error_and_no_output(predict, content, message):
    outcome = predict(content)
    assert (outcome.code, outcome.out) == (2, "")
    assert message in outcome.err
    assert "SECRET" not in outcome.err


def test_predict_is_logged_and_answers_nothing_if_it_cannot_be(home, predict):
    predict()
    log = home.folder / "access" / "jobs.forecast.jsonl"
    assert json.loads(log.read_text()).items() >= {"version": "2024-01/r1", "forecasts": 1}.items()
    log.unlink()
    log.mkdir()
    outcome = predict()
    assert (outcome.code, outcome.out) == (1, "")


def test_without_a_version_or_with_a_wrong_product_the_error_says_what_to_do(home, veilpress, tmp_path):
    spec = write_model_spec(tmp_path)
    (tmp_path / "jobs.csv").write_text(HEADER)
    assert "veilpress release" in veilpress("predict", spec, "--input", tmp_path / "jobs.csv").err
    assert "It has: forecast" in veilpress("model", "versions", spec, "--product", "other").err


def test_a_rollback_can_be_undone_and_a_later_version_goes_live(home, veilpress, spec, predict, states):
    publish_version(home, "2024-02/r1", level=2)
    assert level(predict()) == 2
    assert veilpress("model", "rollback", spec, "--reason", "bad extract").code == 0
    assert (level(predict()), states()) == (1, ["rolled back", "live"])
    assert "no earlier version" in veilpress("model", "rollback", spec).err
    veilpress("model", "rollback", spec, "--to", "2024-02")
    assert states() == ["live", "superseded"]
    veilpress("model", "rollback", spec, "--to", "2024-01/r1")
    publish_version(home, "2024-03/r1", level=2)
    assert states() == ["live", "rolled back", "superseded"]
    assert "It has: 2024-03/r1" in veilpress("model", "rollback", spec, "--to", "2023-01").err


def test_a_version_that_failed_its_test_or_was_withdrawn_is_not_served(home, veilpress, spec, predict, states):
    withdraw(home, publish_version(home, "2024-02/r1", level=2), "wrong", "")
    publish_version(home, "2024-03/r1", level=2, max_error=1)
    assert (level(predict()), states()) == (1, ["failed its test", "live"])
    assert "failed its test" in veilpress("model", "rollback", spec, "--to", "2024-03").err


@pytest.mark.parametrize("name", ["weights.npz", "model.json", "datapackage.json"])
def test_a_changed_version_is_refused_and_can_be_rolled_back(home, veilpress, spec, predict, states, name):
    key = f"{publish_version(home, '2024-02/r1', level=2)}/{name}"
    home.private.put(key, home.private.get(key) + b" ")
    assert (predict().code, states()) == (5, ["does not verify", "superseded"])
    veilpress("model", "rollback", spec)
    assert level(predict()) == 1


@pytest.mark.parametrize(("content", "message"), [(b'{"format": 2, "records": []}', "newer"), (b"[", "damaged")])
def test_rollbacks_that_cannot_be_read_stop_serving(home, predict, content, message):
    home.private.put("serving/jobs/forecast/rollbacks.json", content)
    assert message in predict().err
