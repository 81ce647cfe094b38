"""From counts of randomised reports to unbiased counts of answers, with their variance.

Each mechanism sets some bits for the true answer, and reports a bit as set with one chance if it is and another if
it is not. So each estimate is a fixed weighted sum of the counts.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from veilpress.arrays import Floats
from veilpress.client import RandomisedResponse, Rappor, Unary


@dataclass(frozen=True)
class Decoder:
    """The estimator that undoes a randomiser's known chances of a false report."""

    mechanism: RandomisedResponse | Unary | Rappor
    answers: Sequence[str]

    @cached_property
    def design(self) -> Floats:
        """By cohort, bit and answer: whether the answer sets the bit."""
        if not isinstance(self.mechanism, Rappor):
            return np.eye(len(self.answers))[None]
        design = np.zeros((self.mechanism.cohorts, self.mechanism.bits, len(self.answers)))
        for cohort, bits in enumerate(design):
            for position, answer in enumerate(self.answers):
                bits[list(self.mechanism.bloom(answer, cohort)), position] = 1
        return design

    @property
    def tells_answers_apart(self) -> bool:
        return bool(np.linalg.matrix_rank(self.design.reshape(-1, len(self.answers))) == len(self.answers))

    def decode(self, counts: Floats, sd: float) -> tuple[Floats, Floats]:
        """Estimates and their variances, from a round's answer and the standard deviation of its noise."""
        if_set, if_clear = map(float, self.mechanism.chances)
        cohorts, bits, answers = self.design.shape
        # Least squares, since an answer's holders are spread evenly over the cohorts.
        solver = np.linalg.pinv(self.design.reshape(-1, answers) / cohorts).reshape(answers, cohorts, bits)
        weights = solver / (if_set - if_clear)
        if isinstance(self.mechanism, RandomisedResponse):
            ones, reports, on_counts = counts[None], counts.sum(keepdims=True), weights - if_clear / (if_set - if_clear)
        else:
            ones, reports = counts[:, :-1], counts[:, -1]
            on_counts = np.dstack([weights, -if_clear * weights.sum(2)])
        estimate = np.tensordot(weights, ones - if_clear * reports[:, None])

        holders, everyone = estimate.clip(0), reports.clip(0)[:, None]
        truly_set = np.minimum(self.design @ holders / cohorts, everyone)
        randomised = truly_set * if_set * (1 - if_set) + (everyone - truly_set) * if_clear * (1 - if_clear)
        by_cohort = np.einsum("ecb,cba->eca", solver, self.design).var(1) @ holders
        return estimate, np.tensordot(weights**2, randomised) + by_cohort + (on_counts**2).sum((1, 2)) * sd**2
