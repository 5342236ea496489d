import pytest

from livetee.evaluation.paired_gain import PairedGain

BASELINE = [10, 20, 30, 40]


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ([10.2, 20.1, 30.2, 40.1], (True, False)),  # far smaller than the spread between cases
        ([9.8, 19.9, 29.8, 39.9], (False, True)),
        ([19, 19.9, 30, 39.9], (False, False)),  # the mean gain is one case's
        (BASELINE, (False, False)),
    ],
)
def test_only_a_consistent_difference_is_beyond_noise(scores, expected):
    gain = PairedGain.from_scores(scores, BASELINE)
    assert (gain.is_improvement, gain.is_regression) == expected


def test_a_single_case_is_never_an_improvement():
    assert not PairedGain.from_scores([40], [10]).is_improvement
