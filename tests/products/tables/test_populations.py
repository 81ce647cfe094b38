import pytest

from tests.support.tables import table_spec
from veilpress.errors import UsageError
from veilpress.products.tables.indicators.populations import PopulationFile
from veilpress.spec.periods import Period

CLEAN = "job,site,population\n01,a,1200\n01,b,30\n02,a,0\n02,b,4500000\n"


@pytest.fixture
def read(tmp_path):
    (tmp_path / "jobs.csv").write_text("job,family,label\n01,x,Bakers\n02,x,Welders\n")
    columns = {
        "job": {"role": "dimension", "codes": str(tmp_path / "jobs.csv"), "parents": ["family"]},
        "site": {"role": "dimension", "codes": ["a", "b"], "recode": {"old": "b"}},
    }
    spec, path = table_spec(columns=columns), tmp_path / "people.csv"

    def population(text, by=("job", "site"), encoding="utf-8", whole_year=False):
        path.write_text(text, encoding=encoding)
        file = PopulationFile(spec, Period.parse("2024Q2"), "rate", str(path), None, whole_year)
        return file.read({name: spec.codes_of(name) for name in by}, "").tolist()

    return population


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        '\ufeffPopulation;Site ;JOB;note\r\n4.500.000;B;2;x\r\n1 200; a;1;\r\n30,0;b;="01";\r\n0;A;02;\r\n',
        'job,site,population\nBakers,a,"1,200"\nBakers,b,10\nBakers,old,20\nWelders,a,0\nWelders,b,4.5e6\n',
        CLEAN + "01,Total,1230\n,a,1200\nx,b,4500030\nAll jobs,All,4501230\n\nSource: the census,,\n",
        "family,job,site,population\nx,01,a,1200\nx,01,b,30\nx,02,a,0\nx,02,b,4500000\nx,,a,1200\n",
        "year," + CLEAN.replace("\n0", "\n2024,0") + "2023,01,a,7\n",
        "period," + CLEAN.replace("\n0", "\n2024q2,0") + "2024,01,a,7\n",
        "year," + CLEAN.replace("\n0", "\n2020,0"),
    ],
    ids=["clean", "spreadsheet", "labels", "totals", "parents", "years", "periods", "one year"],
)
def test_a_file_as_people_save_it_gives_the_same_population(read, text):
    assert read(text) == [[1200, 30], [0, 4_500_000]]


def test_a_years_rate_has_the_years_population_or_else_the_mean_of_its_periods(read):
    quarters = "period,population\n2023Q4,1\n2024Q1,10\n2024Q2,20\n2024Q3,30\n2024Q4,60\n"
    assert read(quarters, [], whole_year=True) == 30
    assert read(quarters + "2024,33\n", [], whole_year=True) == 33


def test_a_finer_file_is_added_up(read):
    assert read(CLEAN, ["site"], "utf-16") == [1200, 4_500_030]
    assert read(CLEAN, ["family"]) == [4_501_230]
    assert read(CLEAN, []) == 4_501_230


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (CLEAN.replace("02,a,0\n", ""), 'no line for job "02", site "a"'),
        (CLEAN + "1,A,5\n", 'two lines for job "1", site "A". Keep one'),
        ("race," + CLEAN.replace("\n0", "\nw,0") + "o,01,a,7\n", 'differ in "race"'),
        (CLEAN + "03,a,5\n", '"03" in "job", which is not in its code list'),
        (CLEAN.replace("30", "-30"), 'has "-30" for job "01", site "b"'),
        (CLEAN.replace("30", ""), 'has "" for job "01", site "b"'),
        (CLEAN.replace("30", "nan"), "Write the number of people"),
        (CLEAN.replace("1200", "1.200"), "may mean 1200"),
        ("job,site,population\n01,a,0\n01,b,0\n02,a,0\n02,b,0\n", "has nobody"),
        ("job,population\n01,5\n02,6\n", 'no column "site"'),
        (CLEAN.replace("population", "people"), "population file .* has no column"),
        ("year," + CLEAN.replace("\n0", "\n2022,0") + "2023,01,a,7\n", "no line for 2024Q2"),
    ],
)
def test_a_file_that_leaves_a_population_in_doubt_is_refused(read, text, said):
    with pytest.raises(UsageError, match=said):
        read(text)
