"""The k-means kernels and the majority vote, against scikit-learn and hand-worked cases."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_argmin
from sklearn.preprocessing import StandardScaler

from emolib.datasets import corpora, splits
from emolib.datasets.tables import FeatureTable
from emolib.errors import EmolibError
from emolib.estimators import MajorityVoteVQ, PairArray, _kmeans
from emolib.inference.codec import find_nearest_codewords


def test_held_out_distortion_is_within_two_percent_of_scikit_learn():
    table = FeatureTable.load(corpora.get_table_path("crema-d", "is09")).drop_faulty()
    is_test = splits.mask_test_speakers(table.clips)
    x, ratios = StandardScaler().fit(table.features[~is_test]).transform(table.features), []
    for start, width in [(0, 3), (57, 3), (120, 6), (12, 12), (204, 12), (48, 48)]:
        train, test = x[~is_test, start : start + width], x[is_test, start : start + width]
        for size, codebook in _kmeans.fit_codebooks(train, [16, 64, 512], 0).items():
            distortion = np.square(test - codebook[find_nearest_codewords(test, codebook)]).sum()
            ratios.append(distortion / -KMeans(size, random_state=0).fit(train).score(test))
    assert np.mean(ratios) < 1.02


@pytest.mark.parametrize("search", [find_nearest_codewords, _kmeans.assign_points])
@pytest.mark.parametrize("size", [1, 6, 203])
def test_nearest_codeword_is_exact_far_from_the_origin(search, size):
    rng = np.random.default_rng(0)
    points, codebook = (1e4 + rng.standard_normal((n, 5), np.float32) for n in (1100, size))
    expected = pairwise_distances_argmin(points.astype(float), codebook.astype(float))
    np.testing.assert_array_equal(search(points, codebook), expected)


@pytest.mark.parametrize("search", [find_nearest_codewords, _kmeans.assign_points])
def test_an_outlier_does_not_change_the_other_points_codewords(search):
    rng = np.random.default_rng(0)
    points, codebook = (rng.standard_normal((n, 5), np.float32) for n in (200, 30))
    labels = search(np.vstack([points, np.full((1, 5), 1e7, np.float32)]), codebook)
    np.testing.assert_array_equal(labels[:-1], pairwise_distances_argmin(points, codebook))


def test_lazy_pairs_cluster_like_materialised_ones():
    rng = np.random.default_rng(0)
    lazy = PairArray(rng.standard_normal((60, 4), np.float32), rng.integers(0, 60, (800, 2)))
    codebook = _kmeans.fit_codebooks(lazy, [10], 0)[10]
    np.testing.assert_allclose(codebook, _kmeans.fit_codebooks(np.asarray(lazy), [10], 0)[10], atol=1e-4)
    np.testing.assert_array_equal(
        _kmeans.assign_points(lazy, codebook), pairwise_distances_argmin(np.asarray(lazy), codebook)
    )


def test_repeated_points_are_accepted_and_too_few_refused():
    points = np.repeat(np.eye(3, dtype=np.float32), 40, axis=0)
    codebook = _kmeans.fit_codebooks(points, [100], 0)[100]
    np.testing.assert_allclose(codebook[find_nearest_codewords(points, codebook)], points, atol=1e-6)
    with pytest.raises(EmolibError, match="121 codewords"):
        _kmeans.fit_codebooks(points, [121], 0)
    with pytest.raises(EmolibError, match="not finite"):
        _kmeans.fit_codebooks(points * np.nan, [2], 0)


@settings(max_examples=60)
@given(st.integers(1, 1100), st.integers(1, 9), st.floats(0, 1))
def test_a_codebook_is_a_fixed_point_and_independent_of_the_other_sizes(count, width, share):
    points, size = np.random.default_rng(count).standard_normal((count, width), np.float32), max(1, int(share * count))
    codebook = _kmeans.fit_codebooks(points, [size], 0)[size]
    np.testing.assert_allclose(codebook, _kmeans.fit_codebooks(points, [1, size, count], 0)[size], atol=1e-5)
    labels = find_nearest_codewords(points, codebook)
    means = pd.DataFrame(points).groupby(labels).transform("mean").to_numpy()
    assert np.square(points - codebook[labels]).sum() <= 1.01 * np.square(points - means).sum() + 1e-3


def test_freshly_compiled_and_cached_kernels_round_identically(tmp_path):
    """Points of zeros and ones have many ties, which only rounding breaks."""
    code = (
        "import joblib, numpy as np; from emolib.estimators import _kmeans;"
        "points = np.random.default_rng(0).integers(2, size=(2000, 96)).astype(np.float32);"
        "print(joblib.hash(_kmeans.fit_codebooks(points, [64, 512], 0)))"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    fresh, cached = (subprocess.check_output([sys.executable, "-c", code], env=environment) for _ in range(2))
    assert any(tmp_path.rglob("*.nbc"))
    assert fresh == cached


def test_codevectors_vote_among_three_classes_and_a_tie_goes_to_the_commoner():
    points = np.array([0, 0.1, 0.2, 9, 9.1, 9.2, 20, 20.1])[:, None]
    quantiser = MajorityVoteVQ(3, 0).fit(points, list("aabccbcb"))
    assert quantiser.predict([[-1], [10]]).tolist() == ["a", "c"]
    quantiser = MajorityVoteVQ(3, 0).fit(points, list("aaccccbc"))
    assert quantiser.predict([[21]]).tolist() == ["c"] and quantiser.votes_.sum() == 8
