"""Running Great Expectations. Only the worker process imports this, and no answer holds a row's value."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from numbers import Real
from typing import Any

import great_expectations as gx
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)
from great_expectations.expectations.registry import get_expectation_impl

Json = Mapping[str, Any]

_COUNTS_ONLY = {"result_format": "BASIC", "partial_unexpected_count": 0}
_ROW_BY_ROW = re.compile(
    r"^expect_column_(values_to_(not_)?(be_(between|in_set|null)|match_)|value_lengths_|pair_values_)|multicolumn_sum"
)
_OF_THE_HEADER = "expect_table_column"
_OF_EQUALITY = re.compile(r"to_be_unique$|unique_value")
_GROUPS_AT_ONCE = 8


def answer(request: Json) -> dict[str, Any]:
    """`faults` in the spec's own expectations; and with `shares`, their outcomes and those of the generated checks.

    Each of `shares` may be `most`. Each of `checks` is a figure and its own limit.
    """
    faults = [_fault(each, request["kinds"]) for each in request["own"]]
    if any(faults) or "shares" not in request:
        return {"faults": faults}
    shares = [(share, request["most"]) for share in request["shares"]]
    within = _within_limits([*shares, *request.get("checks", ())])
    return {
        "faults": faults,
        "version": gx.__version__,
        "generated": within[: len(shares)],
        "checks": within[len(shares) :],
        "own": [_own(each, request) for each in request["own"]],
    }


def open_context() -> None:
    """This is done while the extract is still being read."""
    _batches()


@cache
def _batches() -> Any:
    config = DataContextConfig(
        store_backend_defaults=InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        analytics_enabled=False,
        progress_bars=ProgressBarsConfig(globally=False),
    )
    context = gx.get_context(project_config=config, mode="ephemeral")
    asset = context.data_sources.add_pandas("veilpress").add_dataframe_asset("extract")
    return asset.add_batch_definition_whole_dataframe("whole")


def _validate(frame: pd.DataFrame, expectations: Sequence[Any]) -> list[Any]:
    for place, expectation in enumerate(expectations):
        expectation.meta = {"place": place}
    batch = _batches().get_batch({"dataframe": frame})
    results = batch.validate(gx.ExpectationSuite("veilpress", expectations=expectations), result_format=_COUNTS_ONLY)
    return sorted(results.results, key=lambda result: result.expectation_config.meta["place"])


def _within_limits(checks: Sequence[Sequence[float]]) -> list[bool]:
    """Each expectation costs the same however many rows it sees, so one judges all the checks, with a row for each."""
    frame = pd.DataFrame(checks, columns=["figure", "limit"], dtype=float)
    expectation = gx.expectations.ExpectColumnPairValuesAToBeGreaterThanB(
        column_A="limit", column_B="figure", or_equal=True
    )
    listed = {"result_format": "SUMMARY", "partial_unexpected_count": len(checks)}
    result = _batches().get_batch({"dataframe": frame}).validate(expectation, result_format=listed).result
    beyond = set(result["partial_unexpected_index_list"]) if result["unexpected_count"] else set()
    return [place not in beyond for place in range(len(checks))]


def _built(expectation: Json) -> Any:
    return get_expectation_impl(expectation["type"])(**expectation["kwargs"] | {"result_format": _COUNTS_ONLY})


def _fault(expectation: Json, kinds: Mapping[str, str]) -> str | None:
    """It is built, and tried on made-up rows. It has seen nothing but the spec, so its messages can be shown."""
    try:
        built = _built(expectation)
    except gx.exceptions.ExpectationNotFoundError:
        return "Great Expectations has no expectation of this name"
    except Exception as error:
        if hasattr(error, "errors"):
            return "; ".join(
                f"{each['loc'][0]}: {each['msg']}".removeprefix("__root__: ") for each in error.errors()[:3]
            )
        return str(error).rstrip(".")
    made_up = {name: [1.0, 2.0] if kinds[name] == "measure" else ["1", "2"] for name in _columns(expectation, kinds)}
    if message := _raised(_validate(pd.DataFrame(made_up, index=range(2)), [built])[0]):
        return f"it cannot run on such a column, where only measures are numbers ({message.rstrip('.')})"
    return None


def _raised(result: Any) -> str | None:
    info = result.exception_info or {}
    for each in [info] if "raised_exception" in info else info.values():
        if each["raised_exception"]:
            return str(each["exception_message"])
    return None


def _columns(expectation: Json, kinds: Mapping[str, str]) -> list[str]:
    """Those that it names, and those that its `row_condition` seems to."""
    if expectation["type"].startswith(_OF_THE_HEADER):
        return list(kinds)
    condition = str(expectation["kwargs"].get("row_condition", ""))
    return [name for name in kinds if name in expectation["columns"] or name in condition]


def _own(expectation: Json, request: Json) -> dict[str, Any]:
    """One that judges each row alone sees the rows in parts, so that memory does not grow with them."""
    in_parts = bool(_ROW_BY_ROW.search(expectation["type"]))
    unexpected = judged = 0
    for frame in _frames(expectation, request, in_parts):
        (result,) = _validate(frame, [_built(expectation)])
        if _raised(result):
            return {"success": False, "found": "It could not be run on these rows."}
        counts = result.result
        if not in_parts:
            return {"success": bool(result.success), "found": _found(expectation, counts)}
        unexpected += counts["unexpected_count"]
        judged += counts["element_count"] - (counts.get("missing_count") or 0)
    success = not judged or (judged - unexpected) / judged >= expectation["kwargs"].get("mostly", 1)
    return {"success": bool(success), "found": _found(expectation, {"unexpected_count": unexpected})}


def _found(expectation: Json, result: Json) -> str:
    """A count or an aggregate. A minimum, a median or a set is some row's own value, and is left out."""
    if "unexpected_count" in result:
        return f"{result['unexpected_count']:,} unexpected"
    observed = result.get("observed_value")
    is_aggregate = re.search("count|mean|sum|stdev|proportion|divergence", expectation["type"])
    return f"{observed:,.10g}" if is_aggregate and isinstance(observed, Real) else ""


def _frames(expectation: Json, request: Json, in_parts: bool) -> Iterator[pd.DataFrame]:
    kinds = request["kinds"]
    names = _columns(expectation, kinds)
    if expectation["type"].startswith(_OF_THE_HEADER):
        yield pd.DataFrame(columns=names)
        return
    # Where only equality matters, numbers do as well as texts, in a fraction of the memory.
    as_stored = bool(_OF_EQUALITY.search(expectation["type"])) and "row_condition" not in expectation["kwargs"]
    with pq.ParquetFile(request["rows"], pre_buffer=False) as file:
        stored = {name: "_unit" if kinds[name] == "unit" else name for name in names}
        stored = {name: each for name, each in stored.items() if each in file.schema_arrow.names}
        groups = range(file.num_row_groups)
        step = _GROUPS_AT_ONCE if in_parts else len(groups)
        for start in groups[::step]:
            part = groups[start : start + step]
            frame = pd.DataFrame(index=pd.RangeIndex(sum(file.metadata.row_group(each).num_rows for each in part)))
            for name, each in stored.items():
                column = file.read_row_groups(part, [each]).column(0)
                if not as_stored and kinds[name] != "measure":
                    codes = request["codes"].get(name)
                    column = (
                        pa.array(codes, pa.large_string()).take(column) if codes else column.cast(pa.large_string())
                    )
                frame[name] = column.to_pandas()
                del column
                pa.default_memory_pool().release_unused()
            if own_rows := request.get("own_rows"):  # Leavers follow them, and are of the period before.
                before = sum(file.metadata.row_group(each).num_rows for each in groups[:start])
                if before >= own_rows:
                    return
                frame = frame.iloc[: own_rows - before]
            yield frame
