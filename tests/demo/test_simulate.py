from itertools import islice

import numpy as np
import pyarrow.parquet as pq
import pytest

from veilpress.demo import bulletin_extracts, examples, simulate
from veilpress.demo.project import SPECS
from veilpress.errors import UsageError
from veilpress.spec.loading import load_spec
from veilpress.spec.periods import Period


@pytest.mark.parametrize(
    "simulator",
    [simulate.payroll, simulate.hospital_stays, bulletin_extracts.earnings_survey, bulletin_extracts.admissions],
)
def test_the_seed_decides_the_rows(simulator):
    assert next(simulator(500, seed=1)).equals(next(simulator(500, seed=1)))
    assert not next(simulator(500, seed=1)).equals(next(simulator(500, seed=2)))


def test_payroll_has_the_codes_of_the_example_spec():
    extract = next(simulate.payroll(5_000))
    for column, listed in load_spec(SPECS / "example_payroll.yaml").code_lists.items():
        assert set(extract[column].to_pylist()) == set(listed.codes)


def test_a_few_employers_leave_and_join_each_quarter_and_pay_rises():
    quarters = list(islice(simulate.payroll(40_000), 5))
    before, after = (set(quarter["employer_id"].to_pylist()) for quarter in quarters[:2])
    assert 0.01 < len(before - after) / len(before) < 0.05
    assert len(after - before) == pytest.approx(len(before - after), rel=0.5)
    assert np.median(quarters[4]["annual_pay"]) > 1.01 * np.median(quarters[0]["annual_pay"])


def test_staff_leave_and_are_hired_and_change_employer_and_occupation_while_their_employers_stay():
    before, after = (each.to_pandas().set_index("employee_id") for each in islice(simulate.payroll(40_000), 2))
    assert before.index.is_unique
    assert after.index.is_unique
    lasting = set(before.employer_id) & set(after.employer_id)
    assert 0.02 < (~before.index[before.employer_id.isin(lasting)].isin(after.index)).mean() < 0.04
    assert 0.02 < (~after.index[after.employer_id.isin(lasting)].isin(before.index)).mean() < 0.08
    both = before.merge(after, on="employee_id", suffixes=("", "_now"))
    moved = both.employer_id != both.employer_id_now
    assert 0.02 < moved.mean() < 0.04
    assert 0.005 < (both.occupation != both.occupation_now)[~moved].mean() < 0.02


def test_seasonal_jobs_follow_the_calendar_from_any_first_quarter():
    autumn, winter, spring, summer = map(len, islice(simulate.payroll(5_000, first=Period.parse("2015Q4")), 4))
    assert 5_000 == winter < autumn < spring < summer < 5_500


def test_a_start_year_is_kept_and_another_is_refused(tmp_path):
    assert examples.first_quarter(tmp_path, None) == simulate.FIRST_QUARTER
    first = examples.first_quarter(tmp_path, 2015)
    simulate.write_extracts(tmp_path / "include" / "data" / "payroll", simulate.payroll(100, first=first), 5, first)
    assert str(examples.first_quarter(tmp_path, None)) == str(examples.first_quarter(tmp_path, 2015)) == "2015Q1"
    with pytest.raises(UsageError, match="start in 2015"):
        examples.first_quarter(tmp_path, 2016)


@pytest.mark.parametrize("year", [15, 2999])
def test_the_demo_refuses_a_year_that_cannot_be_simulated_and_writes_nothing(veilpress, tmp_path, year):
    outcome = veilpress("demo", "--dir", tmp_path / "demo", "--start-year", year)
    assert (outcome.code, "a year from 2000" in outcome.err, (tmp_path / "demo").exists()) == (2, True, False)


def test_stays_end_in_their_quarter_and_some_patients_have_several():
    stays = list(islice(simulate.hospital_stays(5_000), 2))[1].to_pandas()
    assert {(day.year, day.month) for day in stays.discharged} == {(2024, 4), (2024, 5), (2024, 6)}
    assert (stays.admitted < stays.discharged).all()
    assert stays.patient_id.duplicated().any()


def test_admissions_are_listed_in_the_quarter_of_their_discharge_and_may_begin_before_it():
    stays = list(islice(bulletin_extracts.admissions(2_000), 2))[1].to_pandas()
    assert {(day.year, day.month) for day in stays.discharged} == {(2024, 4), (2024, 5), (2024, 6)}
    assert stays.admitted.min().month < 4


def test_an_extract_that_exists_is_never_written_again(tmp_path):
    simulate.write_extracts(tmp_path, simulate.payroll(100), quarters=1)
    simulate.write_extracts(tmp_path, simulate.payroll(200), quarters=2)
    kept, added = (pq.read_table(path).num_rows for path in sorted(tmp_path.iterdir()))
    assert (kept, added >= 200) == (100, True)
