import random
from datetime import date, timedelta

import pytest

from veilpress.errors import ExtractError, UsageError

RATE = {"role": "measure", "bounds": [0, 1]}
STAYS = {"within_days": 30, "admitted": "came", "discharged": "went"}
PERIODS = {"path": "{period}.csv"}
EMPLOYEE = {"id": "employee"}
STAFF = {
    "employer": {"role": "unit"},
    "employee": {"role": "identifier"},
    "job": {"role": "dimension", "codes": ["a", "b"]},
    "pay": {"role": "measure", "bounds": [0, 1000]},
    "flow": {"role": "dimension", "derive": {"flow": EMPLOYEE}},
    "hire": RATE | {"derive": {"hire": EMPLOYEE}},
    "left": RATE | {"derive": {"leaver": EMPLOYEE}},
    "rise": {"role": "measure", "bounds": [-1, 1], "derive": {"growth": EMPLOYEE | {"of": "pay"}}},
    "was": {"role": "measure", "bounds": [0, 1000], "derive": {"previous": EMPLOYEE | {"of": "pay"}}},
}
STAFF_HEADER = "employer,employee,job,pay\n"
LATER = "patient,came,went,kind\n99,2024-06-01,2024-06-02,acute\n"


def reading_all(columns):
    """A product that uses every dimension and measure."""
    tables = {
        name: {"by": [], "measure": name, "statistics": ["mean"]}
        if column["role"] == "measure"
        else {
            "by": [name],
            "measure": next(each for each in columns if "bounds" in columns[each]),
            "statistics": ["rows"],
        }
        for name, column in columns.items()
        if column["role"] in ("measure", "dimension")
    }
    return {"all": {"kind": "tables", "cost": {"rho": 0.01}, "tables": tables}}


@pytest.fixture
def read(extract_folder):
    def read(columns, extracts, source=None, **keys):
        for period, content in extracts.items():
            extract_folder.write(content, f"{period}.csv")
        keys.setdefault("products", reading_all(columns))
        return extract_folder.read(None, columns, PERIODS | (source or {}), **keys)

    return read


def stays(**keys):
    return {"patient": {"role": "unit"}, "back": RATE | {"derive": {"readmission": STAYS | keys}}}


def staff(before, now):
    return {"2023Q4": STAFF_HEADER + before, "2024Q1": STAFF_HEADER + now}


def test_a_readmission_follows_the_last_stay_of_a_spell_within_so_many_days_and_into_the_next_period(read):
    cases = [
        ("1,2024-01-01,2024-01-05,acute", 1),  # On day 30.
        ("1,2024-02-04,2024-02-06,acute", 0),
        ("2,2024-01-01,2024-01-05,acute", 0),  # On day 31.
        ("2,2024-02-05,2024-02-06,acute", 0),
        ("3,2024-01-01,2024-01-05,acute", None),  # A transfer.
        ("3,2024-01-05,2024-01-20,acute", 0),
        ("4,2024-01-01,2024-01-25,acute", 0),
        ("4,2024-01-03,2024-01-04,acute", None),  # Within the other.
        ("5,2024-03-20,2024-03-30,acute", 1),
        ("6,2024-03-20,2024-03-30,acute", None),  # Transferred to a stay that ends in the next quarter.
        ("7,2024-03-20,2024-03-30,acute", 1),  # Still in hospital again.
        ("8,2024-01-07,2024-01-09,acute", 0),  # Others' admissions are no readmission.
    ]
    later = LATER + "5,2024-04-10,2024-04-12,acute\n6,2024-03-30,2024-04-05,acute\n7,2024-04-02,,acute\n"
    own = "patient,came,went,kind\n" + "\n".join(line for line, _ in cases)
    found = read(stays(), {"2024Q1": own, "2024Q2": later})
    assert found["back"] == [value for _, value in cases]
    assert found.profile["bad"] == 0
    assert read(stays(transfer_days=11), {})["back"][8] is None

    cut_short = read(stays(cut_short=True), {"2024Q2": ""})
    assert cut_short["back"] == [value if "03-30" not in line else None for line, value in cases]


def test_where_chooses_the_stays_that_are_described_and_counts_those_that_are_readmissions(read):
    own = "patient,came,went,kind\n1,2024-01-01,2024-01-05,heart\n1,2024-01-09,2024-01-11,planned\n"
    extracts, where = {"2024Q1": own, "2024Q2": LATER}, {"where": {"kind": "heart"}}
    assert read(stays(), extracts, where)["back"] == [1]
    assert read(stays(counts={"kind": {"not_in": ["planned"]}}), extracts)["back"] == [0, 0]
    assert read(stays(index={"kind": "heart"}), extracts)["back"] == [1, None]


def test_links_agree_with_brute_force_and_ignore_row_order_and_other_units(read):
    chance, start = random.Random(1), date(2024, 1, 1)
    every = []
    for _ in range(600):
        went = chance.randrange(60) * 3
        every.append((chance.randrange(60), went - chance.choice([0, 3, 9]), went, chance.randrange(1000)))
    own = [stay for stay in every if stay[2] < 91]
    columns = stays() | {
        "cost": {"role": "measure", "bounds": [0, 1000]},
        "first": RATE | {"derive": {"first": "came"}},
        "dearest": RATE | {"derive": {"latest": "cost"}},
    }

    def found(rows):
        lines = {"2024Q1": ["patient,came,went,cost"], "2024Q2": ["patient,came,went,cost"]}
        for patient, came, went, cost in rows:
            line = f"{patient},{start + timedelta(came)},{start + timedelta(went)},{cost}"
            lines["2024Q1" if went < 91 else "2024Q2"].append(line)
        snapshot = read(columns, {period: "\n".join(each) for period, each in lines.items()})
        values = zip(snapshot["back"], snapshot["first"], snapshot["dearest"], strict=True)
        return dict(zip((stay for stay in rows if stay[2] < 91), values, strict=True))

    whole = found(every)
    for patient in {stay[0] for stay in own}:
        theirs = [stay for stay in every if stay[0] == patient]
        [first], [dearest] = ([stay for stay in theirs if stay in whole and whole[stay][at]] for at in (1, 2))
        assert first[1] == min(stay[1] for stay in theirs if stay in whole)
        assert dearest[3] == max(stay[3] for stay in theirs if stay in whole)
        for went in {stay[2] for stay in theirs if stay in whole}:
            values = [whole[stay][0] for stay in theirs if stay[2] == went and whole[stay][0] is not None]
            goes_on = any(came <= went < end for _, came, end, _ in theirs)
            assert values == ([] if goes_on else [any(0 < stay[1] - went <= 30 for stay in theirs)])
    some = chance.sample([stay for stay in every if stay[0] % 2], sum(stay[0] % 2 for stay in every))
    assert found(some).items() <= whole.items()


def test_flows_follow_an_employee_within_the_employer_alone(read):
    before = "1,7,a,100\n1,8,b,200\n2,9,a,300\n3,5,b,400\n1,6,a,0\n"
    now = "01,07,b,110\n2,8,b,250\n2,9,a,300\n1,6,a,50\n"
    found = read(STAFF, staff(before, now))
    assert found.rows == [
        (1, "b", 110, "stayer", 0, 0, pytest.approx(0.1), 100),
        (2, "b", 250, "hire", 1, None, None, None),
        (2, "a", 300, "stayer", 0, 0, 0, 300),
        (1, "a", 50, "stayer", 0, 0, None, 0),
        (1, "b", None, "leaver", None, 1, None, 200),
        (3, "b", None, "leaver", None, 1, None, 400),  # The whole employer has gone.
    ]
    assert (found.profile["kept"], found.profile["bad"]) == (4, 0)

    by_employee = STAFF | {"employer": {"role": "identifier"}, "employee": {"role": "unit"}}
    assert read(by_employee, {})["flow"] == ["stayer"] * 4 + ["leaver"]


def test_somebody_with_two_rows_counts_once_whatever_their_order(read):
    before, now = (
        ["1,7,a,100\n", "1,8,a,5\n", "1,8,b,6\n", "1,9,a,10\n"],
        ["1,7,a,60\n", "1,7,b,70\n", *["1,9,a,11\n"] * 2],
    )
    found = read(STAFF, staff("".join(before), "".join(now)))
    assert sorted(filter(None, found["flow"])) == ["leaver", "stayer", "stayer"]
    assert [each for each in found["rise"] if each is not None] == [pytest.approx(0.1)]
    backwards = read(STAFF, staff("".join(before[::-1]), "".join(now[::-1])))
    assert sorted(map(str, backwards.rows)) == sorted(map(str, found.rows))

    main = {name: STAFF[name] for name in ("employer", "employee", "job", "pay")}
    main["flow"] = STAFF["flow"] | {"derive": {"flow": EMPLOYEE | {"main": "pay"}}}
    assert [row[1:] for row in read(main, {}).rows if row[3]][1:] == [("b", 70, "stayer"), ("b", None, "leaver")]

    once = read(STAFF, {}, {"drop_duplicates": ["employee"]})
    assert once["flow"] == ["stayer", "stayer", "leaver"]
    assert (once.profile["kept"], once.profile["passed_over"]["duplicates"]) == (2, 2)


def test_where_and_recode_hold_in_both_periods_and_linked_columns_serve_like_any_other(read):
    columns = STAFF | {
        "employer": {"role": "unit", "recode": {"old": "new"}},
        "band": {"role": "dimension", "source": "rise", "derive": {"bands": [-1, 0.05]}, "codes": ["flat", "up"]},
        "new_b": RATE | {"derive": {"flag": {"flow": "hire", "job": "b"}}},
    }
    extracts = staff("old,1,a,100\nold,2,a,100\nold,3,a,5\n", "new,1,a,120\nnew,2,a,5\nnew,3,b,100\n")
    found = read(columns, extracts, {"where": {"pay": {"min": 10}}})
    assert list(zip(found["flow"], found["band"], found["new_b"], strict=True)) == [
        ("stayer", "up", 0),
        ("hire", None, 1),
        ("leaver", None, 0),
    ]
    assert read(columns, extracts, {"where": {"pay": {"min": 10}, "flow": "hire"}})["job"] == ["b"]


def test_a_period_keeps_its_fingerprint_whatever_is_read_beside_it(read):
    extracts = staff("1,7,a,100\n1,8,a,100\n", "1,7,a,110\n")
    linked = read(STAFF, extracts)
    alone = read(STAFF, {"2023Q4": ""}, products=reading_all({"pay": STAFF["pay"]}))
    assert linked.extract.fingerprint == alone.extract.fingerprint
    assert alone["flow"] == [None]


@pytest.mark.parametrize(
    ("columns", "extracts", "said"),
    [
        (STAFF, {"2024Q1": STAFF_HEADER + "1,7,a,1"}, "also needs the rows of 2023Q4.*start with 2024Q2"),
        (STAFF, staff("1,7,a,1", "1,7,a,1"), "the very same rows"),
        (STAFF, staff("1,E7,a,1", "1,7,a,1"), "Next to nobody is in both"),
        (STAFF, staff("1,7,a,1\n1,,a,1", "1,7,a,2"), "2023Q4, which is read too, has more bad rows"),
        (STAFF, staff("1,7,a,1\n1,8,old,1", "1,7,a,2"), "map the old ones with recode"),
        (STAFF, staff("1,7,a,1\n90 01,7,a,1", "1,7,a,2\n9001,7,a,2"), "differ only in separators"),
        (STAFF, staff("", "1,7,a,2") | {"2023Q4": "employer,job,pay\n1,a,1"}, "2023Q4, which is read too: .*no column"),
        (stays(), {"2024Q1": LATER}, "also needs the rows of 2024Q2.*cut_short"),
        (stays(), {"2024Q1": LATER, "2024Q2": LATER.replace("-06-", "-04-")}, "followed until 2024-05-14"),
    ],
)
def test_another_period_that_would_give_wrong_flows_is_refused(read, columns, extracts, said):
    with pytest.raises(ExtractError, match=said):
        read(columns, extracts)


@pytest.mark.parametrize(
    ("changed", "table", "said"),
    [
        ({"employer": {"role": "identifier"}}, {}, "this would compare units"),
        ({"employee": {"role": "text"}}, {}, "role: identifier"),
        ({"hire": RATE | {"derive": {"flow": EMPLOYEE}}}, {}, "use hire or leaver"),
        ({"hire": RATE | {"derive": {"growth": EMPLOYEE | {"of": "rise"}}}}, {}, "itself made from other rows"),
        ({}, {"by": ["job"], "statistics": ["rows"]}, "would count them as present"),
        ({"hire": RATE | {"derive": {"hire": EMPLOYEE | {"main": "pay"}}}}, {}, "give both the same main"),
        ({}, {"by": [], "measure": ["hire", "rise"], "statistics": ["mean"]}, '"hire" would have no hires'),
        ({}, {"by": [], "measure": ["pay", "left"], "statistics": ["mean"]}, '"left" would have no leavers'),
    ],
)
def test_a_spec_whose_links_could_mislead_is_refused(extract_folder, changed, table, said):
    products = reading_all(STAFF)
    products["all"]["tables"] |= {"more": table} if table else {}
    with pytest.raises(UsageError, match=said):
        extract_folder.spec(STAFF | changed, PERIODS, products=products)
