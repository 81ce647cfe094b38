from itertools import islice

import numpy as np
import pyarrow.parquet as pq
import pytest

from veilpress.demo import bulletin_extracts, simulate
from veilpress.demo.project import SPECS
from veilpress.spec.loading import load_spec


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
    assert 0.01 < len(before - after) / len(before) < 0.03
    assert len(after - before) == len(before - after)
    assert np.median(quarters[4]["annual_pay"]) > 1.01 * np.median(quarters[0]["annual_pay"])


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
    assert [pq.read_table(path).num_rows for path in sorted(tmp_path.iterdir())] == [100, 200]
