from decimal import Decimal
from functools import reduce

import duckdb
import pyarrow as pa
import pytest

from tests.support.queries import JOBS, ask, query, snapshot, spec
from veilpress.errors import UsageError
from veilpress.measure.evaluators import joins


def figures(table):
    kept = [name for name in table.column_names if not name.endswith(("_low", "_high"))]
    return [list(row.values()) for row in table.select(kept).to_pylist()]


def exactly(sql, rows):
    readable = rows.set_column(1, "job", pa.array(JOBS).take(rows["job"])).rename_columns({"_unit": "employer"})
    with duckdb.connect() as database:
        database.register("t", readable)
        found = database.sql(sql).fetchall()
    return [[each if isinstance(each, str) else pytest.approx(each, rel=1e-3) for each in row] for row in found]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT COUNT(*), COUNT(pay), COUNT(town), COUNT(job), COUNT(DISTINCT employer), SUM(pay), AVG(pay) FROM t",
        "SELECT job, SUM(pay * 2 - 7), COUNT(DISTINCT employer) FROM t WHERE job IN ('01', '03') GROUP BY 1 ORDER BY 1",
        "SELECT COUNT(*) FROM t WHERE NOT (pay > 50 AND job <> '02') OR town IS NULL",
        "SELECT COUNT(*) FROM t WHERE town NOT IN ('Ayr', 'Cork') AND pay NOT BETWEEN 20 AND 40 AND job >= '02'",
        "SELECT COUNT(*) FROM t WHERE (town NOT LIKE 'A%' OR boss ILIKE '_ORK' OR town = boss) AND job LIKE '0_'",
        "SELECT AVG(CASE job WHEN '01' THEN -pay ELSE COALESCE(NULLIF(pay, 10), 3) END) FROM t WHERE '02' > job",
        "SELECT CASE WHEN pay < 50 THEN 'low' ELSE 'high' END AS band, COUNT(*) FROM t GROUP BY band ORDER BY band",
        "SELECT job, COUNT(*) n FROM t WHERE job IS NOT NULL GROUP BY ALL HAVING n > 5 ORDER BY n DESC, 1 LIMIT 2",
        "SELECT town, job, COUNT(*) FROM t WHERE town <> '' AND job <> '01' GROUP BY 1, 2 ORDER BY 1, 2",
        "SELECT MODE(job) FROM t WHERE pay > 20",
        "SELECT job, 100.0 * SUM(pay - 70) / NULLIF(SUM(pay), 0) r FROM t WHERE job > '01' GROUP BY ALL ORDER BY r",
        "SELECT job, SUM(pay) / (COUNT(*) / 3) AS r FROM t WHERE job IS NOT NULL GROUP BY 1 HAVING r > 9 ORDER BY 2",
        "SELECT COUNT(*), SUM(b.pay) FROM t a JOIN t b USING (employer) WHERE a.pay < b.pay AND b.job = '02'",
    ],
)
def test_without_noise_a_query_agrees_with_duckdb(sql, monkeypatch):
    monkeypatch.setattr(joins, "_PIECE", 97)
    assert figures(ask(sql, snapshot(), max_rows=100)) == exactly(sql, snapshot())


def test_a_quotient_costs_what_its_parts_do_and_is_open_where_its_bottom_may_be_0():
    sql = "SELECT job, SUM(pay) / COUNT(*) FROM t WHERE job <> '03' OR pay > 100 GROUP BY 1"
    assert query(sql).measured == query(sql.replace(" / ", ", ")).measured
    *full, empty = ask(sql, snapshot(), max_rows=10, rho=Decimal(100)).to_pylist()
    name = "sum_pay_per_count"
    assert all(30 < row[f"{name}_low"] < row[name] < row[f"{name}_high"] < 70 for row in full)
    assert list(empty.values()) == ["03", None, 0, None]


def test_a_code_list_gives_parents_and_labels(tmp_path):
    (tmp_path / "jobs.csv").write_text("job,family,label\n01,a,One\n02,a,Two\n03,b,Three\n")
    listed = spec(job={"role": "dimension", "codes": str(tmp_path / "jobs.csv"), "parents": ["family"]})
    sql = "SELECT label, COUNT(*) FROM t JOIN job_codes c ON c.job = t.job WHERE c.family = 'a' GROUP BY 1 ORDER BY 1"
    plain = "SELECT IF(job = '01', 'One', 'Two'), COUNT(*) FROM t WHERE job < '03' GROUP BY 1 ORDER BY 1"
    assert figures(ask(sql, snapshot(), of=listed, max_rows=100)) == exactly(plain, snapshot())
    by_file = sql.replace("job_codes c ON c.job = t.job", "jobs c USING (job)")
    assert query(by_file, listed).measured == query(sql, listed).measured


@pytest.mark.parametrize(
    ("sql", "named"),
    [
        ("SELECT * FROM t", r"SELECT \*"),
        ("SELECT pay FROM t", "inside an aggregate"),
        ("SELECT job, COUNT(*) FROM t", "GROUP BY"),
        ("SELECT MAX(pay) FROM t", "MAX is not"),
        ("SELECT COUNT(*) FROM read_csv('rows.csv')", "READ_CSV is not"),
        ("SELECT COUNT(*) FROM 'rows.csv'", "no dataset"),
        ("SELECT COUNT(*) FROM t WHERE CAST(town AS INT) = 1", "CAST is not"),
        ("SELECT COUNT(*) FROM t WHERE error('x')", "ERROR is not"),
        ("SELECT COUNT(*) FROM t WHERE pay > (SELECT AVG(pay) FROM t)", "subquery"),
        ("WITH x AS (SELECT 1) SELECT COUNT(*) FROM t", "WITH"),
        ("SELECT SUM(pay) OVER () FROM t", "window"),
        ("SELECT SUM(DISTINCT pay) FROM t", "DISTINCT"),
        ("SELECT SUM(pay) - COUNT(*) FROM t", "whole column"),
        ("SELECT SUM(pay) * COUNT(*) FROM t", "divided by another"),
        ("SELECT SUM(pay) / pay / COUNT(*) FROM t", "divided by another"),
        ("SELECT -2 * SUM(pay) / COUNT(*) FROM t", "divided by another"),
        ("SELECT MODE(job) / COUNT(*) FROM t", "divided by another"),
        ("SELECT COUNT(*) FROM t UNION SELECT 1", "UNION"),
        ("DROP TABLE t", "DROP"),
        ("SELECT COUNT(*) FROM t; SELECT 1", "exactly one"),
        ("SELECT COUNT(*) FROM t WHERE", "not valid"),
        ("SELECT COUNT(*) FROM t WHERE " + "(" * 5000, "not valid"),
        ("SELECT employer, COUNT(*) FROM t GROUP BY 1", "names the unit"),
        ("SELECT COUNT(DISTINCT town) FROM t", "only for the unit"),
        ("SELECT COUNT(*) FROM t GROUP BY ROLLUP (job)", "ROLLUP"),
        ("SELECT COUNT(*) FROM t a JOIN t b ON a.job = b.job", "not on the unit"),
        ("SELECT COUNT(*) FROM t a JOIN t b ON b.employer = b.employer", "not on the unit"),
        ("SELECT COUNT(*) FROM t a JOIN t b ON a.employer = b.employer OR a.job = b.job", "not on the unit"),
        ("SELECT COUNT(*) FROM t a LEFT JOIN t b USING (employer)", "outer join"),
        ("SELECT COUNT(*) FROM t a, t b", "(?i)cross join"),
        ("SELECT SUM(1 / pay) FROM t", "no public bounds"),
        ("SELECT QUANTILE(pay, 2) FROM t", "below 1"),
        ("SELECT COUNT(*) FROM t WHERE job = '04'", "not in the code list"),
        ("SELECT SUM(pai) FROM t", 'Did you mean "pay"'),
    ],
    ids=lambda text: text[:50],
)
def test_what_is_outside_the_grammar_is_refused_by_name(sql, named):
    with pytest.raises(UsageError, match=named):
        query(sql)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def nested(form, depth):
    return reduce(lambda inner, _: form.format(inner), range(depth), "pay")


REPEATING = ["NULLIF({}, 10)", "({} IN (1, 10))", "({} BETWEEN 1 AND 40)", "CASE {} WHEN 10 THEN 2 WHEN 2 THEN 10 END"]


@pytest.mark.parametrize("form", REPEATING)
def test_what_repeats_its_operand_is_answered_when_shallow_and_refused_when_it_would_not_end(form):
    sql = f"SELECT COUNT(*) FROM t WHERE {nested(form, 4)} > 0"
    assert figures(ask(sql, snapshot(), max_rows=100)) == exactly(sql, snapshot())
    with pytest.raises(UsageError, match="repeat their first operand"):
        query(f"SELECT COUNT(*) FROM t WHERE {nested(form, 25)} > 0")


def test_long_cases_within_one_another_are_refused_before_they_fill_the_stack():
    case = "CASE " + " ".join(f"WHEN pay > {limit} THEN 1" for limit in range(49)) + " ELSE {} END"
    assert query(f"SELECT SUM({nested(case, 2)}) FROM t").measured.columns == ("pay",)
    with pytest.raises(UsageError, match="nested too deeply"):
        query(f"SELECT SUM({nested(case, 8)}) FROM t")


def test_nested_comparisons_and_long_lists_are_understood():
    assert query(f"SELECT COUNT(*) FROM t WHERE {nested('({} = 1)', 27)}").measured.columns == ("pay",)
    assert query(f"SELECT COUNT(*) FROM t WHERE pay IN ({'1,' * 6000}2)").measured.columns == ("pay",)


@pytest.mark.parametrize("sql", [f"SELECT {nested('DATE({})', 30)}", "SELECT COUNT(*) FROM t" + " JOIN t" * 40])
def test_what_makes_the_parser_backtrack_without_end_is_refused(sql):
    with pytest.raises(UsageError, match="Nothing was charged"):
        query(sql)


def test_no_value_causes_an_error():
    pay = [0.0, float("nan"), float("inf"), -1e308, None, 50.0]
    rows = snapshot(6).set_column(2, "pay", pa.array(pay))
    sql = "SELECT COUNT(1 / pay) a, COUNT(pay * 1e308 * 10) b, SUM(LEAST(GREATEST(100 / pay, 0), 9)) c FROM t"
    assert figures(ask(sql, rows, max_rows=6)) == [pytest.approx([1, 2, 2], abs=1e-3)]


def test_an_id_matches_however_the_query_spells_it():
    with_ids = spec().changed(columns=spec().columns | {"boss": {"role": "identifier"}})
    rows = snapshot(4).set_column(4, "boss", pa.array(["7", "ab1", "8", None]))
    sql = "SELECT COUNT(boss) a, SUM(IF(boss IN ('007', 'AB1'), 1, 0)) b FROM t"
    assert figures(ask(sql, rows, of=with_ids, max_rows=4)) == [[3, 2]]


@pytest.mark.parametrize("where", ["", "WHERE pay < 0"])
@pytest.mark.parametrize("key", ["job", "town"])
def test_ties_and_empty_groups_have_answers(where, key):
    rows = snapshot().set_column(2, "pay", pa.array([100.0] * 200))
    answer = ask(f"SELECT {key}, MEDIAN(pay) m, AVG(pay) a, MODE(job) FROM t {where} GROUP BY 1", rows)
    expected = [pytest.approx(100, abs=1)] * 3 if not where else [None] * 3 * (key == "job")
    assert answer["m"].to_pylist() == expected
    assert answer["a"].to_pylist() == expected


def test_spelling_does_not_change_the_plan_and_meaning_does():
    def plan(sql, **settings):
        return query(sql, **settings).spec.plan("query")

    first = "SELECT job, COUNT(*), MEDIAN(pay) FROM t WHERE pay > 5 AND job IN ('01', '02') GROUP BY job"
    same = """select percentile_cont(.5) within group (order by x.PAY) m, count(1), "job" from T x -- again
        where (job = 2 or job = '01') and 5.0 < pay group by 3 order by m desc limit 1;"""
    assert plan(first) == plan(same)
    assert len({plan(first), plan(first.replace(">", ">=")), plan(first, max_rows=2), plan(first, rho=1)}) == 4
