import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm, sem, ttest_rel

from harness_ext.core.statistics import Mean, Resampled, bootstrap_weights, change, holm, paired_p


def test_holm_on_a_worked_example():
    assert holm([0.01, 0.04, 0.03, 0.005, 0.9]) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.9])


@given(st.lists(st.integers(-50, 50), min_size=2, max_size=30).filter(lambda d: len(set(d)) > 1))
def test_paired_test_equals_scipys(differences):
    differences = np.array(differences) / 50
    expected = ttest_rel(differences, 0 * differences).pvalue
    assert paired_p(np.append(differences, np.nan)) == pytest.approx(expected)


def correlated_replies(rng, shift=0):
    """Give two runs' scores on 100 prompts in 8 languages. Each prompt has its own difficulty."""
    difficulty = rng.normal(size=(100, 1)) * 1.5
    return [difficulty + rng.normal(size=(100, 8)) + by for by in (0, shift * difficulty)]


@pytest.mark.parametrize("figure", ["share", "mean", "change", "resampled"])
def test_intervals_cover_95_percent_on_correlated_replies(figure):
    rng, prompts, covered, naive = (
        np.random.default_rng(0),
        np.repeat(range(100), 8).tolist(),
        [],
        [],
    )
    for _ in range(2000):
        before, after = correlated_replies(rng, shift=1)
        if figure == "mean":
            truth, found = 0, Mean.of(before.ravel(), prompts, (-np.inf, np.inf)).estimate
        elif figure == "resampled":
            truth, found = 0, Resampled(bootstrap_weights(100) @ before.mean(1) / 100).estimate
        elif figure == "share":
            truth, found = (
                norm.sf(1, scale=3.25**0.5),
                Mean.of((before > 1).ravel(), prompts).estimate,
            )
            low, high = Mean.of((before > 1).ravel()).estimate.interval
            naive.append(low <= truth <= high)
        else:
            truth = norm.sf(1, scale=10**0.5) - norm.sf(1, scale=3.25**0.5)
            found = change(*(Mean.of((side > 1).ravel(), prompts) for side in (before, after)))
        covered.append(found.interval[0] <= truth <= found.interval[1])
    assert 0.93 <= np.mean(covered) <= 0.97
    assert not naive or np.mean(naive) < 0.8


def test_the_clustered_error_of_equal_clusters_is_that_of_their_means():
    values = np.random.default_rng(1).random((30, 4))
    found = Mean.of(values.ravel(), np.repeat(range(30), 4).tolist()).estimate
    assert found.stderr == pytest.approx(sem(values.mean(1)))
