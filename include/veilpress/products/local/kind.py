"""One round and one table for each question of a survey."""

import math
from fractions import Fraction

import numpy as np
import pyarrow as pa

from veilpress.arrays import Arrays, Floats
from veilpress.client import RandomisedResponse, Rappor
from veilpress.errors import UsageError
from veilpress.intervals import LEVEL, Z90
from veilpress.mechanisms.calibration import Spend
from veilpress.mechanisms.protocol import BoundedSum, Measurer
from veilpress.mechanisms.reports import NamedAnswers, ReportedBits
from veilpress.products.kind import Kind
from veilpress.products.local.decoding import Decoder
from veilpress.products.rounding import rounded
from veilpress.publish.result import Figure, Result, Table
from veilpress.spec.products.local import LocalSpec
from veilpress.spec.readers import as_title

_DESCRIPTIONS = {
    "answer": "A possible answer.",
    "units": "An unbiased estimate of how many gave it. For a rare answer it may be negative.",
    "units_low": "The lower end of the 90% interval of units.",
    "units_high": "The upper end of the 90% interval of units.",
}


class Local(Kind[LocalSpec]):
    """The planner and estimator of a survey with local randomisation."""

    def check(self) -> None:
        for name in self.product.questions:
            if not self._decoder(name).tells_answers_apart:
                raise UsageError(
                    f'The reports for "{name}" cannot tell its answers apart. List each answer once, and give RAPPOR '
                    "more bits or cohorts, on the clients too."
                )

    def plan(self, measurer: Measurer) -> Arrays:
        rho = measurer.rho_left / len(self.product.questions)
        measurement: dict[str, Floats] = {}
        for name in self.product.questions:
            noisy = measurer.ask(self._request(name, rho))
            measurement |= {f"{name}.counts": noisy.values, f"{name}.sd": np.array(noisy.sd)}
        return measurement

    def estimate(self, measurement: Arrays) -> Result:
        questions = {
            name: survey.model_dump(mode="json", exclude_none=True) | {"epsilon": survey.randomiser().epsilon}
            for name, survey in self.product.questions.items()
        }
        return Result(
            "Each respondent's device randomised the answer before sending it, so nobody has seen a true answer. The "
            "reports were counted with noise, which hides who took part, and the counts were corrected for the "
            "known chances of a false report.",
            {"questions": questions, "sample": self.product.sample, "interval": LEVEL},
            tuple(self._table(name, measurement) for name in self.product.questions),
        )

    def _decoder(self, name: str) -> Decoder:
        survey = self.product.questions[name]
        mechanism = survey.randomiser()
        return Decoder(mechanism, survey.answers if isinstance(mechanism, Rappor) else mechanism.answers)

    def _request(self, name: str, rho: Fraction) -> BoundedSum:
        decoder, column = self._decoder(name), self.product.questions[name].column
        if isinstance(decoder.mechanism, RandomisedResponse):
            return NamedAnswers(spend=Spend(rho), clip=1, column=column, answers=tuple(decoder.answers))
        cohorts, bits, _ = decoder.design.shape
        # The clip fits a report with every bit set, so bounding adds no bias.
        return ReportedBits(spend=Spend(rho), clip=math.sqrt(bits + 1), column=column, cohorts=cohorts, bits=bits)

    def _table(self, name: str, measurement: Arrays) -> Table:
        decoder, sample = self._decoder(name), self.product.sample
        kept, variance = decoder.decode(measurement[f"{name}.counts"], float(measurement[f"{name}.sd"]))
        units, margin = kept / sample, Z90 * np.sqrt(variance + kept.clip(0) * (1 - sample)) / sample
        figures = zip(
            ("units", "units_low", "units_high"), rounded(units, units - margin, units + margin, 0), strict=True
        )
        data, many = pa.table({"answer": list(decoder.answers), **dict(figures)}), self.spec.unit_noun.many
        counted = Figure(as_title(many), "units", measured_in=many, decimals=0)
        return Table(name, data, ("answer",), descriptions=_DESCRIPTIONS, figures={"units": counted})
