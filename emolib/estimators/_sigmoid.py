"""The sigmoid of a trained network, compiled by Numba. NumPy's exponential would take most of an encoder's time."""

import numba
import numpy as np

MAX_INPUT = np.float32(20)  # beyond which the sigmoid is within 3e-9 of its limit
SERIES_DEGREE, SQUARING_COUNT = 6, 6

compile_kernel = numba.njit(nogil=True, cache=True, error_model="numpy", fastmath={"contract", "nsz"})


def apply_sigmoid(z: np.ndarray) -> np.ndarray:
    """The sigmoid of each value, as float32, with an absolute error below 2e-6."""
    values = np.array(z, np.float32, order="C")
    _apply_in_place(values.reshape(-1))
    return values


@compile_kernel
def apply_sigmoid_to_sums(terms: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """`apply_sigmoid(terms[indices].sum(axis=1))` for (n_terms, n_units) float32 `terms`, with no temporary array."""
    result = np.zeros((len(indices), terms.shape[1]), np.float32)
    for row in range(len(indices)):
        values = result[row]
        for index in indices[row]:
            term = terms[index]
            for unit in range(len(values)):
                values[unit] += term[unit]
        _apply_in_place(values)
    return result


@compile_kernel
def _apply_in_place(values: np.ndarray) -> None:
    """exp(-z) is the Taylor series of exp(-z / 2^k), squared k times. Unlike a call to `exp`, that vectorises."""
    one = np.float32(1)
    for index in range(len(values)):
        reduced = min(max(values[index], -MAX_INPUT), MAX_INPUT) * np.float32(-(0.5**SQUARING_COUNT))
        power = one
        for degree in range(SERIES_DEGREE):
            power = one + power * (reduced * np.float32(1 / (SERIES_DEGREE - degree)))
        for _ in range(SQUARING_COUNT):
            power *= power
        values[index] = one / (one + power)
