"""Parsing, against a list of all that a query may hold. Whatever is not on the list is refused by name."""

import re

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError

from veilpress.errors import UsageError
from veilpress.mechanisms.checks import MOST_LEVELS

_LONGEST = 20_000
_DEEPEST = 60
_MOST_BRANCHES = MOST_LEVELS - 3 * _DEEPEST - 20
"""Of CASEs within one another. Once bound, each WHEN is a level and any other node at most three. The rest is for the
request that holds them."""
_NODES_PER_CHARACTER = 10
"""The parser backtracks in nested calls and runs of JOINs. A query that it reads once needs at most one node each."""
_MOST_TERMS = 10_000
"""Written out. It is about what the longest query holds without repeating anything."""

_ALLOWED = {
    "Select": "expressions from_ joins where group having order limit",
    "From Where Having Paren Not Neg Abs Floor Sum Avg Median Mode TableAlias Boolean": "this",
    "Table Alias": "this alias",
    "Join": "this on using kind",
    "Group": "expressions all",
    "Order Distinct": "expressions",
    "Ordered": "this desc nulls_first",
    "Limit": "expression",
    "Column": "this table",
    "Identifier": "this quoted",
    "Literal": "this is_string",
    "Star Null": "",
    "And Or EQ NEQ LT LTE GT GTE Add Sub Mul Div Nullif WithinGroup PercentileCont PercentileDisc": "this expression",
    "Like ILike Is": "this expression negate",
    "In Coalesce Least Greatest": "this expressions ignore_nulls",
    "Between": "this low high",
    "Case": "this ifs default",
    "If": "this true false",
    "Count": "this big_int",
    "Quantile": "this quantile",
}
_PARTS = {node: set(parts.split()) for nodes, parts in _ALLOWED.items() for node in nodes.split()}
_NAMES = {
    "Subquery": "A subquery",
    "Window": "A window function",
    "Mod": "%",
    "DPipe": "||",
    "side": "An outer join",
    "method": "A NATURAL, ASOF or POSITIONAL join",
    "query": "A subquery",
    "db": "A table in a schema",
    "distinct": "SELECT DISTINCT",
}


def refusal(reason: str) -> UsageError:
    return UsageError(f"{reason} Nothing was charged.")


def shown(node: exp.Expr) -> str:
    text = node.sql("duckdb", comments=False)
    return text if len(text) <= 80 else f"{text[:77]}..."


def parse(sql: str) -> exp.Select:
    if len(sql) > _LONGEST or re.search("[\0\ud800-\udfff]", sql):
        raise refusal(f"A query is text in UTF-8, of at most {_LONGEST:,} characters.")
    try:
        parsed = sqlglot.parse(sql, read="duckdb", max_nodes=min(_NODES_PER_CHARACTER * len(sql), _LONGEST))
    except ParseError as error:
        if "AST nodes" in str(error):
            raise refusal("The query is nested too deeply, or has too many JOINs.") from None
        near = f' near "{error.errors[0]["highlight"]}"' if error.errors else ""
        raise refusal(f"The query is not valid SQL{near}.") from None
    except (SqlglotError, RecursionError, ValueError, LookupError):
        raise refusal("The query is not valid SQL: it has an open quote or comment, or is nested too deeply.") from None
    found = [each for each in parsed if each and not isinstance(each, exp.Semicolon)]
    if len(found) != 1:
        raise refusal("Give exactly one SELECT statement.")
    if not isinstance(select := found[0], exp.Select):
        raise _not_allowed(_name(select))
    for node in select.walk():
        _check(node, select)
    if _branches(select) > _MOST_BRANCHES:
        raise refusal(f"The query is nested too deeply: CASEs within one another have over {_MOST_BRANCHES} branches.")
    # A long list after IN repeats one column, which doubles the query and no more.
    if _terms(select) > max(_MOST_TERMS, 2 * sum(1 for _ in select.walk())):
        raise refusal(
            "NULLIF, IN, BETWEEN and CASE x each repeat their first operand, and written out the query would have more "
            f"than {_MOST_TERMS:,} terms. Nest them less deeply, or test the inner value once with CASE WHEN."
        )
    return select


def _branches(node: exp.Expr) -> int:
    """The most WHENs of any chain of CASEs within one another."""
    own = len(node.args["ifs"]) if isinstance(node, exp.Case) else 0
    return own + max(map(_branches, node.iter_expressions()), default=0)


def _terms(node: exp.Expr) -> int:
    """The size of an expression once it is bound. Hashing, bounding and evaluating it all take time in proportion."""
    if isinstance(node, exp.Column):
        return 1
    return 1 + sum(_terms(part) * (_repeats(node) if part is node.this else 1) for part in node.iter_expressions())


def _repeats(node: exp.Expr) -> int:
    """How often the bound form holds the first operand."""
    match node:
        case exp.Nullif() | exp.Between():
            return 2
        case exp.In():
            return len(node.expressions)
        case exp.Case():
            return len(node.args["ifs"])
    return 1


def _check(node: exp.Expr, top: exp.Select) -> None:
    parts = _PARTS.get(type(node).__name__)
    if parts is None:
        raise _not_allowed(_name(node))
    if isinstance(node, exp.Select) and node is not top:
        raise _not_allowed("A subquery")
    if node.depth > _DEEPEST:
        raise refusal("The query is nested too deeply. Write a long run of ORs with IN.")
    for part, value in node.args.items():
        if value and part not in parts:
            raise _not_allowed(_NAMES.get(part) or f"{part.strip('_').upper()} in {_name(node)}")
    if isinstance(node, exp.Join) and node.kind not in ("", "INNER"):
        raise _not_allowed(f"{node.kind} JOIN")


def _name(node: exp.Expr) -> str:
    if isinstance(node, exp.Anonymous | exp.Command):
        return node.name.upper()
    return _NAMES.get(type(node).__name__) or (node.sql_name() if isinstance(node, exp.Func) else node.key.upper())


def _not_allowed(name: str) -> UsageError:
    return refusal(f"{name} is not allowed in a query; docs/query.md lists what is.")
