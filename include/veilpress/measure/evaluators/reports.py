"""The evaluators of locally randomised reports."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilpress.measure.bounding import Contributions
from veilpress.measure.rows import Rows
from veilpress.mechanisms.checks import require
from veilpress.mechanisms.reports import NamedAnswers, ReportedBits


def named_answers(request: NamedAnswers, rows: Rows) -> Contributions:
    answer = pc.index_in(_texts(rows, request.column), pa.array(request.answers)).fill_null(-1).to_numpy()
    unit = rows.unit[answer >= 0]
    return Contributions(unit, answer[answer >= 0], 1 / np.bincount(unit)[unit])


def reported_bits(request: ReportedBits, rows: Rows) -> Contributions:
    parts = pc.extract_regex(_texts(rows, request.column), rf"^c(?P<c>[0-9]{{1,4}})b(?P<b>[01]{{{request.bits}}})$")
    cohort = pc.struct_field(parts, "c").cast(pa.int32()).fill_null(request.cohorts).to_numpy()
    sound = cohort < request.cohorts
    unit, cohort = rows.unit[sound], cohort[sound]
    texts = pc.struct_field(parts, "b").filter(sound).to_numpy(zero_copy_only=False).astype(f"S{request.bits + 1}")
    # Each text is padded with a zero byte, which is not "0" and so counts the report itself.
    report, bit = np.nonzero(texts.view(np.uint8).reshape(-1, request.bits + 1) != ord("0"))
    return Contributions(unit[report], cohort[report] * (request.bits + 1) + bit, 1 / np.bincount(unit)[unit][report])


def _texts(rows: Rows, column: str) -> pa.Array:
    require(column in rows.layout.texts, "reports are in a column of texts")
    return pc.utf8_trim_whitespace(pa.array(rows.columns[column], pa.large_string(), from_pandas=True))
