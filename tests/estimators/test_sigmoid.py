"""The compiled sigmoid, against SciPy's."""

import numpy as np
from scipy.special import expit

from emolib.estimators._sigmoid import apply_sigmoid, apply_sigmoid_to_sums


def test_sigmoid_matches_scipy_over_the_whole_range():
    z = np.r_[np.linspace(-50, 50, 100_001), -1e30, 1e30, -np.inf, np.inf, np.nan].astype(np.float32)
    np.testing.assert_allclose(apply_sigmoid(z), expit(z.astype(float)), rtol=0, atol=2e-6)


def test_large_terms_of_opposite_sign_cancel_before_the_sigmoid():
    terms, indices = np.array([[1000, -3], [-999, 1], [0, 0]], np.float32), np.array([[0, 1], [2, 2], [1, 1]])
    np.testing.assert_allclose(apply_sigmoid_to_sums(terms, indices), expit([[1, -2], [0, 0], [-1998, 2]]), atol=2e-6)
