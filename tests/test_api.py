import subprocess
import sys
import traceback
from datetime import date
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import veilpress as library
from harness.specs import wages, write_extracts, write_spec
from tests.support.manual import examples
from veilpress.ingest.in_memory import write_table
from veilpress.pipeline import steps

COUNT = "SELECT job, COUNT(*), AVG(pay) FROM wages GROUP BY job"


@pytest.fixture
def spec(home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return library.load_spec(write_spec(tmp_path))


def charges():
    return [str(line.release) for account in library.budget().accounts for line in account.charges]


def test_the_manuals_examples_run(spec, capsys):
    write_extracts(Path(), "2024Q1", "2024Q2", "2024Q3")
    names = {}
    for block in examples("python")["python"]:
        exec(block, names)
    assert charges() == [*(f"wages/pay/2024Q{number}/r1" for number in (1, 2, 3)), "wages/query/2024Q1/r1"]
    assert list(names["answer"]["job"]) == ["01", "02", "03"]
    assert "Nothing was charged" in capsys.readouterr().out


def test_importing_the_package_loads_no_library():
    heavy = "{'numpy', 'pandas', 'pyarrow', 'pydantic', 'sqlalchemy', 'veilpress.api'}"
    subprocess.run([sys.executable, "-c", f"import sys, veilpress; assert not {heavy} & set(sys.modules)"], check=True)


def test_a_table_is_the_same_extract_as_its_file(spec):
    pq.write_table(wages(), "2024Q1.parquet")
    first = library.release(spec, "2024Q1")
    frame = wages().to_pandas()
    for table in (wages(), frame.astype(object), frame.astype({"job": "category"}).set_index("employer")):
        again = library.release("wages.yaml", "2024Q1", input=table)
        assert (again.published, again.cost.rho) == (first.published, 0)
    with pytest.raises(library.LedgerError, match="for another extract"):
        library.release(spec, "2024Q1", input=frame[1:])


def test_one_odd_cell_changes_no_other_and_unread_columns_stay_off_the_disk(spec):
    frame = pd.DataFrame({"Employer": [1, 2, None], "pay": [1.5, 2, date(2024, 1, 1)], "name": "Secret"}, dtype=object)
    write_table(frame, spec, Path("all.parquet"))
    write_table(frame[:2], spec, Path("some.parquet"))
    assert pq.read_table("all.parquet")[:2] == pq.read_table("some.parquet")
    assert pq.read_table("all.parquet")[2:].to_pylist() == [{"Employer": None, "pay": "2024-01-01", "name": None}]


def test_a_bad_table_is_refused_in_the_callers_words(spec):
    with pytest.raises(library.ExtractError, match=r'^The input table has no column "pay"'):
        library.check(spec, "2024Q1", input=wages().drop_columns("pay"))
    with pytest.raises(library.UsageError, match="not a list"):
        library.release(spec, "2024Q1", input=[1])
    assert not charges()


def test_a_query_is_the_commands_query(spec, veilpress):
    answer = library.query(spec, COUNT, period="2024Q1", rho=0.1, input=wages())
    printed = veilpress("query", "wages.yaml", COUNT, "--period", "2024Q1", "--rho", "0.10").out
    assert (
        answer.to_dict("list")
        == pa.csv.read_csv(
            pa.py_buffer(printed.encode()), convert_options=pa.csv.ConvertOptions(column_types={"job": pa.string()})
        ).to_pydict()
    )
    assert len(charges()) == 1


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        ({"rho": 5}, library.LedgerError),
        ({"rho": float("nan")}, library.UsageError),
        ({"rho": 0.1, "max_rows": 0}, library.UsageError),
        ({"rho": 0.1}, library.ExtractMissingError),
    ],
)
def test_an_error_has_the_commands_words_and_exit_code(spec, veilpress, settings, error):
    with pytest.raises(error) as raised:
        library.query(spec, COUNT, period="2024Q1", **settings)
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
    outcome = veilpress("query", "wages.yaml", COUNT, "--period", "2024Q1", *flags)
    assert (outcome.code, outcome.err.splitlines()[-1]) == (error.exit_code, f"error: {raised.value}")


@pytest.mark.parametrize(
    ("wrong", "said"),
    [
        ({"input": ""}, "input is empty"),
        ({"period": 2024}, "is not a quarter"),
        ({"revision": "2"}, "whole numbers"),
        ({"revision": 1.5}, "whole numbers"),
        ({"spec": {"name": "wages"}}, "not a dict"),
    ],
)
def test_a_wrong_argument_is_named_and_spends_nothing(spec, wrong, said):
    with pytest.raises(library.UsageError, match=said):
        library.release(**{"spec": spec, "period": "2024Q1"} | wrong)
    assert not any(account.charges for account in library.budget().accounts)


def test_a_fault_quotes_no_row_and_a_wrong_call_is_pythons_own_error(spec, monkeypatch):
    value = "a salary"

    def fail(*_):
        raise TypeError(value)

    monkeypatch.setattr(steps, "ingest", fail)
    with pytest.raises(library.VeilpressError, match=r"a fault in Veilpress \(TypeError\)") as raised:
        library.release(spec, "2024Q1")
    assert value not in "".join(traceback.format_exception(raised.value))
    with pytest.raises(TypeError, match="periods"):
        library.release(spec, periods="2024Q1")
