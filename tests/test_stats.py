import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ttest_rel

from harness_ext.core.statistics import holm, paired_p


def test_holm_on_a_worked_example():
    assert holm([0.01, 0.04, 0.03, 0.005, 0.9]) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.9])


@given(st.lists(st.integers(-50, 50), min_size=2, max_size=30).filter(lambda d: len(set(d)) > 1))
def test_paired_test_equals_scipys(differences):
    differences = np.array(differences) / 50
    expected = ttest_rel(differences, 0 * differences).pvalue
    assert paired_p(np.append(differences, np.nan)) == pytest.approx(expected)
