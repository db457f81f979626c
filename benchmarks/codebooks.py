"""The codebooks of the split VQ sweep, on all cores. Quality is the mean error on held-out speakers over the cells."""

from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks.common import Case, measure_time
from emolib.datasets import corpora, splits
from emolib.datasets.tables import FeatureTable
from emolib.estimators import _kmeans
from emolib.estimators._scaling import compute_mean_and_scale
from emolib.inference.codec import find_nearest_codewords
from emolib.utils.parallel import Executor

COUNTS, BITS = (128, 64, 32, 16, 8, 4, 2), range(4, 13)

type Fit = Callable[[np.ndarray, list[int]], dict[int, np.ndarray]]


def fit_with_emolib(points: np.ndarray, sizes: list[int]) -> dict[int, np.ndarray]:
    return _kmeans.fit_codebooks(points, sizes, 0)


def fit_with_faiss(points: np.ndarray, sizes: list[int]) -> dict[int, np.ndarray]:
    """One thread per subvector, which for faiss too is quicker than sharing the threads within one."""
    import faiss

    faiss.omp_set_num_threads(1)
    fits = {size: faiss.Kmeans(points.shape[1], size, min_points_per_centroid=1) for size in sizes}
    for fit in fits.values():
        fit.train(points)
    return {size: fit.centroids for size, fit in fits.items()}


def fit_with_sklearn(points: np.ndarray, sizes: list[int]) -> dict[int, np.ndarray]:
    from sklearn.cluster import KMeans

    return {size: KMeans(size, random_state=0).fit(points).cluster_centers_ for size in sizes}


def run_sweep(fit: Fit, corpus: str, max_subvectors: int | None) -> tuple[float, float]:
    table = FeatureTable.load(corpora.get_table_path(corpus, "is09")).drop_faulty()
    test = splits.mask_test_speakers(table.clips)
    mean, scale = compute_mean_and_scale(table.features[~test])
    x = (table.features - mean) / scale
    sizes = [2**bits for bits in BITS if 2**bits <= np.sum(~test)]
    parts = [(count, part) for count in COUNTS for part in np.hsplit(x, count)[:max_subvectors]]
    calls = [{"points": np.ascontiguousarray(part[~test]), "sizes": sizes} for _, part in parts]
    fit(calls[0]["points"], sizes[:1])  # imports, and for us loading the compiled code
    seconds, paths = measure_time(lambda: list(Executor(serial=fit is fit_with_sklearn).imap(fit, calls)))
    errors: dict[int, list[float]] = {}
    for (count, part), path in zip(parts, paths, strict=True):
        for codebook in path.values():
            errors.setdefault(count, []).append(
                np.square(part[test] - codebook[find_nearest_codewords(part[test], codebook)]).mean()
            )
    return seconds, float(np.mean([np.mean(values) for values in errors.values()]))


def create_case(size: str, corpus: str, max_subvectors: int | None, has_plain_peer: bool) -> Case:
    run = partial(run_sweep, corpus=corpus, max_subvectors=max_subvectors)
    best, plain = ("faiss", partial(run, fit_with_faiss)), ("scikit-learn", partial(run, fit_with_sklearn))
    ours = partial(run, fit_with_emolib)
    return Case("codebooks", size, "s", "held-out distortion", ours, best, plain if has_plain_peer else None)


CASES = [
    create_case("EMO-DB's 35 cells", "emodb", None, has_plain_peer=True),
    create_case("CREMA-D's 63 cells, two subvectors of each", "crema-d", 2, has_plain_peer=False),
]
