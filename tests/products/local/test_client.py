import math
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from scipy import stats

from veilpress import client
from veilpress.client import BudgetSpentError, RandomisedResponse, Rappor, Respondent, Unary, two_coins


def plausible(count, trials, chance):
    """False alarms: 1e-9 for each call."""
    low, high = stats.binom.interval(1 - 1e-9, trials, float(chance))
    return low <= count <= high


def test_two_coins_tell_the_truth_three_times_in_four():
    assert two_coins().epsilon == math.log(3)
    assert two_coins().chances == pytest.approx((0.75, 0.25))


def test_randomised_response_has_the_odds_of_its_epsilon():
    mechanism = RandomisedResponse(("a", "b", "c", "d"), 1.0)
    true, other = mechanism.chances
    assert math.e * (1 - 1e-12) < true / other <= math.e
    counts = Counter(mechanism._randomise("c") for _ in range(10_000))
    assert all(plausible(counts[answer], 10_000, true if answer == "c" else other) for answer in "abcd")


def test_unary_bits_have_the_odds_of_their_epsilon():
    mechanism = Unary(("a", "b", "c"), 1.0)
    true, other = mechanism.chances
    assert math.e * (1 - 1e-12) < true * (1 - other) / (other * (1 - true)) <= math.e
    reports = [mechanism._randomise("b")[3:] for _ in range(5000)]
    for position, chance in enumerate((other, true, other)):
        assert plausible(sum(bits[position] == "1" for bits in reports), 5000, chance)


def test_rappor_costs_what_its_paper_says():
    assert Rappor(hashes=2, f=0.5).epsilon == pytest.approx(4 * math.log(3))


def test_rappor_remembers_an_answer_and_charges_for_it_once(tmp_path):
    memory_alone = Rappor(bits=128, p=0, q=1)
    reports = {Respondent(tmp_path / "me", 10).report("q", memory_alone, "a") for _ in range(5)}
    assert len(reports) == 1
    respondent = Respondent(tmp_path / "me", 10)
    assert respondent.left == pytest.approx(10 - memory_alone.epsilon)
    respondent.report("q", memory_alone, "b")
    with pytest.raises(BudgetSpentError):
        respondent.report("q", memory_alone, "c")
    assert respondent.report("q", memory_alone, "a") in reports


def test_the_cap_outlives_the_process_and_holds_in_a_race(tmp_path):
    Respondent(tmp_path / "me", 1)

    def report(_):
        with suppress(BudgetSpentError):
            return Respondent(tmp_path / "me", 100).report("q", RandomisedResponse(("a", "b"), 0.1), "a")

    with ThreadPoolExecutor(8) as pool:
        assert len(list(filter(None, pool.map(report, range(24))))) == 10


def test_an_unlisted_answer_costs_nothing(tmp_path):
    respondent = Respondent(tmp_path / "me", 2)
    with pytest.raises(ValueError, match="one of: no, yes"):
        respondent.report("q", two_coins(), "maybe")
    assert respondent.left == 2


def test_the_client_runs_with_the_standard_library_alone():
    assert subprocess.run([sys.executable, "-I", "-S", client.__file__], check=False).returncode == 0
