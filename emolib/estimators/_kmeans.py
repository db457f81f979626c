"""k-means for many codebook sizes at once, compiled by Numba.

Greedy k-means++ runs once, to the largest size; every smaller size starts from a prefix of those seeds.
Distances are matrix products on centred float32 data, in tiles that stay in cache. The loops release the GIL,
so threads can fit many codebooks side by side. An unsigned index spares Numba's test for a negative one.
"""

from collections.abc import Iterable
from functools import partial

import numba
import numpy as np
import scipy.linalg  # noqa: F401 (Numba multiplies with its BLAS, which must be loaded before its threads are limited)
from numpy import ndarray as Array

from emolib.datasets.pair_array import PairArray, Points
from emolib.errors import EstimatorError

TRIALS = 4  # candidates per seed
SEEDS_PER_EXTRA_DRAW = 16  # a round draws one seed, and one more for every so many that there are
MAX_ITERATIONS = 60
TOLERANCE = 2e-4  # stop once an iteration lowers the distortion by less than this share
TILE_POINTS, TILE_CENTRES = 512, 96  # in a tile
LANES = 32  # a loop over a multiple of this has no scalar tail
MAX_DISTANCE = np.finfo(np.float32).max

jit = partial(numba.njit, nogil=True, cache=True, error_model="numpy")
compile_kernel = jit(fastmath={"nsz", "nnan"})
# Only for a function that no compiled one calls. Numba optimises a callee again inside each caller, and runs another
# copy once it loads them from its cache, so a callee free to reorder its sums would round differently the second time.
compile_with_reassociation = jit(fastmath={"nsz", "nnan", "reassoc"})


def fit_codebooks(points: Points, sizes: Iterable[int], seed: int) -> dict[int, Array]:
    """A (size, dimensions) codebook for each size, from (n, dimensions) points."""
    mean = (points.clips if isinstance(points, PairArray) else points).mean(axis=0, dtype=np.float64)
    sizes, (rows, members, origin) = sorted(sizes), _prepare_points(points, mean.astype(np.float32))
    if sizes[-1] > len(members):
        raise EstimatorError(
            f"{sizes[-1]} codewords need at least as many training points, but n_samples={len(members)}"
        )
    seeds = _draw_seeds(rows, members, sizes[-1], np.random.default_rng(seed).random(sizes[-1] * TRIALS + TILE_CENTRES))
    indices, labels, distances = _create_empty_assignment(len(members))
    codebooks, previous_size = {}, 0
    for size in sizes:
        _update_assignment(rows, members, indices, seeds, np.arange(previous_size, size), labels, distances)
        codebooks[size], previous_size = (
            _run_lloyd(rows, members, seeds[:size].copy(), labels.copy(), distances.copy()) + origin,
            size,
        )
    return codebooks


def assign_points(points: Points, codebook: Array) -> Array:
    """The index of each point's nearest codeword. The origin comes from `codebook`, so no point affects another."""
    width = (points.clips if isinstance(points, PairArray) else points).shape[1]
    rows, members, origin = _prepare_points(points, np.median(codebook.reshape(-1, width), axis=0).astype(np.float32))
    indices, labels, distances = _create_empty_assignment(len(members))
    centres = np.ascontiguousarray(codebook - origin, np.float32)
    _update_assignment(rows, members, indices, centres, np.arange(len(centres)), labels, distances)
    return labels


def _prepare_points(points: Points, origin: Array) -> tuple[Array, Array, Array]:
    """Rows [x, |x|², 1] centred on `origin`, the one or two rows that make up each point, and the points' origin.

    The distance to a point of two rows is the sum of its halves' distances.
    """
    x, members = (
        (points.clips, points.pairs) if isinstance(points, PairArray) else (points, np.arange(len(points))[:, None])
    )
    rows = np.ones((len(x), x.shape[1] + 2), np.float32)
    centred = np.subtract(x, origin, out=rows[:, :-2])
    rows[:, -2] = np.vecdot(centred, centred)
    if not np.isfinite(rows[:, -2]).all():
        raise EstimatorError("k-means was given values that are not finite; has training diverged?")
    return rows, np.ascontiguousarray(members, np.uint32), np.tile(origin, members.shape[1])


def _create_empty_assignment(count: int) -> tuple[Array, Array, Array]:
    return np.arange(count), np.zeros(count, np.int32), np.full(count, MAX_DISTANCE)


@compile_with_reassociation
def _draw_seeds(rows: Array, members: Array, count: int, draws: Array) -> Array:
    """k-means++ seeds, from uniform `draws`. Once there are many, new ones rarely compete, and a round takes several.

    The first `n_active` of `active` are the points that are not yet on a seed, `closest` their distance to the nearest,
    and `cumulative` its running sum.
    """
    total, width = len(members), members.shape[1] * (rows.shape[1] - 2)
    seeds, candidates = np.empty((count + TILE_CENTRES, width), np.float32), np.empty((TILE_CENTRES, width), np.float32)
    active, closest, cumulative = (
        np.arange(total + LANES),
        np.full(total + LANES, MAX_DISTANCE, np.float32),
        np.arange(1.0, total + 1),
    )
    buffer = np.empty(
        (total // TILE_POINTS + 1, TILE_POINTS * min(TILE_CENTRES, TRIALS * (1 + count // SEEDS_PER_EXTRA_DRAW))),
        np.float32,
    )
    candidate_indices, selected, distortions = (
        np.arange(TILE_CENTRES),
        np.empty(TILE_CENTRES, np.int64),
        np.empty(TILE_CENTRES),
    )
    n_seeds, n_active = 0, total
    while n_seeds < count and n_active:
        trials = TRIALS if n_seeds else 1
        n_candidates = trials * min(1 + n_seeds // SEEDS_PER_EXTRA_DRAW, TILE_CENTRES // TRIALS)
        for j in range(n_candidates):
            selected[j], distortions[j] = (
                np.searchsorted(cumulative[:n_active], draws[n_seeds * TRIALS + j] * cumulative[n_active - 1]),
                0,
            )
            _copy_point(rows, members, active[selected[j]], candidates[j])
        distance_weights, padded = (
            _build_distance_weights(rows, candidates, candidate_indices[:n_candidates]),
            n_active + -n_active % LANES,
        )
        for i in range(n_active, padded):
            active[i], closest[i] = 0, 0
        for first in range(0, padded, TILE_POINTS):  # the distortion that each candidate would leave
            tile_indices, current = active[first : min(first + TILE_POINTS, padded)], closest[first:]
            block = _compute_distances(
                members,
                tile_indices,
                _gather_rows(rows, members, tile_indices),
                distance_weights,
                buffer[first // TILE_POINTS],
            )
            for j in range(n_candidates):
                remaining = np.float32(0)
                for i in range(len(tile_indices)):
                    remaining += min(block[j, i], current[i])
                distortions[j] += remaining
        for group in range(0, n_candidates, trials):  # the best of each group becomes a seed
            j = group + int(distortions[group : group + trials].argmin())
            if closest[selected[j]] > 0:
                _copy_point(rows, members, active[selected[j]], seeds[n_seeds])
                closest[selected[j]], n_seeds = 0, n_seeds + 1
                for first in range(0, padded, TILE_POINTS):
                    current = closest[first : min(first + TILE_POINTS, padded)]
                    new = buffer[first // TILE_POINTS, j * len(current) :]
                    for i in range(len(current)):
                        current[i] = min(current[i], new[i])
        previous, n_active, running = n_active, 0, 0.0
        for i in range(previous):
            if closest[i] > 0:
                index, running, n_active = np.uint64(n_active), running + closest[i], n_active + 1
                active[index], closest[index], cumulative[index] = active[i], closest[i], running
    for j in range(n_seeds, count):  # there are fewer distinct points than seeds
        _copy_point(rows, members, 0, seeds[j])
    return seeds[:count]


@compile_kernel
def _run_lloyd(rows: Array, members: Array, centres: Array, labels: Array, distances: Array) -> Array:
    """Lloyd's iterations. A point whose own centre did not move is compared only with the centres that moved."""
    total, size, previous = len(members), len(centres), np.inf
    sums, counts, counted = np.zeros(centres.shape), np.zeros(size), np.full(total, -1, np.int32)
    order, moved, vector = np.empty(total, np.int64), np.empty(size, np.int64), np.empty_like(centres[0])
    for _ in range(MAX_ITERATIONS):
        changed, current = np.zeros(size, np.bool_), 0.0
        for point in range(total):  # only a point that changes its centre changes the sums
            current += distances[point]
            if labels[point] != counted[point]:
                _copy_point(rows, members, point, vector)
                for label, sign in ((labels[point], 1.0), (counted[point], -1.0)):
                    if label >= 0:
                        changed[label], counts[label] = True, counts[label] + sign
                        for k in range(len(vector)):
                            sums[label, k] += sign * vector[k]
                counted[point] = labels[point]
        count = 0
        for j in range(size):
            shifted = False
            if changed[j] and counts[j]:
                for k in range(len(vector)):
                    mean = np.float32(sums[j, k] / counts[j])
                    shifted, centres[j, k] = shifted | (mean != centres[j, k]), mean
            changed[j], moved[count], count = shifted, j, count + shifted
        if not count or previous - current <= TOLERANCE * current:
            break
        previous, stale, remaining = current, 0, total
        for point in range(total):
            if changed[labels[point]]:
                order[stale], distances[point], stale = point, MAX_DISTANCE, stale + 1
            else:
                order[remaining - 1], remaining = point, remaining - 1
        _update_assignment(rows, members, order[:stale], centres, np.arange(size), labels, distances)
        _update_assignment(rows, members, order[stale:], centres, moved[:count], labels, distances)
    return centres


@compile_kernel
def _update_assignment(
    rows: Array, members: Array, index: Array, centres: Array, centre_indices: Array, labels: Array, distances: Array
) -> None:
    """Assign each of the points `index` to the nearest of `centre_indices`, if that is nearer than its own."""
    if not len(centre_indices):
        return
    distance_weights, buffer = (
        _build_distance_weights(rows, centres, centre_indices),
        np.empty(TILE_POINTS * TILE_CENTRES, np.float32),
    )
    best_distances, nearest = np.empty(TILE_POINTS, np.float32), np.empty(TILE_POINTS, np.int32)
    for first in range(0, len(index), TILE_POINTS):
        tile_indices = index[first : first + TILE_POINTS]
        tile = _gather_rows(rows, members, tile_indices)
        for i in range(len(tile_indices)):
            best_distances[i], nearest[i] = distances[tile_indices[i]], -1
        for start in range(0, len(centre_indices), TILE_CENTRES):
            block = _compute_distances(
                members, tile_indices, tile, distance_weights[start : start + TILE_CENTRES], buffer
            )
            for j in range(0, len(block), 4):  # four centres a pass quarter the stores
                last = len(block) - 1
                for i in range(len(tile_indices)):
                    distance, label = best_distances[i], nearest[i]
                    for k in range(4):
                        row = min(j + k, last)
                        label = np.int32(start + row) if block[row, i] < distance else label
                        distance = min(block[row, i], distance)
                    best_distances[i], nearest[i] = distance, label
        for i in range(len(tile_indices)):
            if nearest[i] >= 0:
                distances[tile_indices[i]], labels[tile_indices[i]] = best_distances[i], centre_indices[nearest[i]]


@compile_kernel
def _copy_point(rows: Array, members: Array, point: int, out: Array) -> None:
    width = rows.shape[1] - 2
    for part in range(members.shape[1]):
        row, target = members[point, part], out[part * width :]
        for k in range(width):
            target[k] = rows[row, k]


@compile_kernel
def _build_distance_weights(rows: Array, centres: Array, centre_indices: Array) -> Array:
    """For each centre c, the [-2c, 1, |c|²] whose product with a row is their squared distance.

    For points of two halves, those products themselves: the first half's with every row, and then the second's.
    """
    width = rows.shape[1] - 2
    parts = centres.shape[1] // width
    weights = np.empty((len(centre_indices) * parts, width + 2), np.float32)
    for j in range(len(centre_indices)):
        for part in range(parts):
            source, target, square = (
                centres[centre_indices[j], part * width :],
                weights[j * parts + part],
                np.float32(0),
            )
            for k in range(width):
                target[k] = -2 * source[k]
                square += source[k] * source[k]
            target[width], target[width + 1] = 1, square
    if parts == 1:
        return weights
    return np.dot(weights, rows.T, np.empty((len(weights), len(rows)), np.float32)).reshape(len(centre_indices), -1)


@compile_kernel
def _gather_rows(rows: Array, members: Array, index: Array) -> Array:
    """The rows of whole points; nothing for points of two halves."""
    tile = np.empty((len(index) if members.shape[1] == 1 else 0, rows.shape[1]), np.float32)
    for i in range(len(tile)):
        row = np.uint64(index[i])
        for k in range(rows.shape[1]):
            tile[i, k] = rows[row, k]
    return tile


@compile_kernel
def _compute_distances(members: Array, index: Array, tile: Array, distance_weights: Array, buffer: Array) -> Array:
    """(centres, points) squared distances, stored in `buffer`."""
    out = buffer[: len(distance_weights) * len(index)].reshape(len(distance_weights), len(index))
    if len(tile):
        return np.dot(distance_weights, tile.T, out)
    pairs = np.empty((len(index), 2), np.uint32)
    for i in range(len(index)):
        pairs[i, 0], pairs[i, 1] = members[index[i], 0], members[index[i], 1] + distance_weights.shape[1] // 2
    for j in range(len(distance_weights)):
        for i in range(len(index)):
            out[j, i] = distance_weights[j, pairs[i, 0]] + distance_weights[j, pairs[i, 1]]
    return out
