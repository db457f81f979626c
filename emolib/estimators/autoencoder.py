"""Rovetta et al.'s autoencoders over a pair of clips: AF (one network) and AFL (one per low-level descriptor)."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from emolib.datasets.pair_array import PairArray
from emolib.errors import EstimatorError
from emolib.estimators._sigmoid import apply_sigmoid, apply_sigmoid_to_sums
from emolib.estimators._validation import resolve_seed, split_rows, validate_points
from emolib.utils import progress

BLOCK_SIZE = 4096  # the most clips per side of a pair whose projections are held at a time
TILE_PAIRS = 128  # pairs whose activations stay in cache


class PairAutoencoder(TransformerMixin, BaseEstimator):
    """Maps each row to the bottleneck of a sigmoid autoencoder. `X` is a `PairArray` or a matrix, best standardised.

    Parameters
    ----------
    layer_sizes : units from the first hidden layer to the bottleneck; the decoder mirrors them.
    epochs : passes over the training rows.
    random_state : seeds the Glorot-uniform initialisation and the order of the rows.
    n_groups : with more than 1, each clip's features are split into this many contiguous groups, and each group of
        both clips has a network of its own. AF is the default; AFL is `layer_sizes=(100, 1), n_groups=32`.
    max_steps : stops training after this many batches; 0 leaves the network untrained.
    batch_size, learning_rate : of Adam.
    gradient_threshold : the largest L2 norm of each tensor's gradient.
    loss : "sum" or "mean" of a row's squared errors. Either is averaged over the batch.
    output_activation : "linear" or "sigmoid".
    l2_penalty : the factor on each kernel that is added to its gradient.
    reshuffle : whether each epoch has a new order, or all have the first one's.
    drop_last : whether an incomplete last batch is skipped.

    Attributes
    ----------
    encoder_weights_, decoder_weights_ : for each layer a (n_groups, outputs, inputs) kernel and a (n_groups, outputs,
        1) bias, rounded to float16 after training, which halves a checkpoint.
    loss_curve_ : the mean squared error per value in each epoch.
    """

    def __init__(
        self,
        layer_sizes: Sequence[int] = (500, 32),
        epochs: int = 50,
        random_state: Any = None,
        *,
        n_groups: int = 1,
        max_steps: int | None = None,
        batch_size: int = 32,
        learning_rate: float = 1e-3,
        gradient_threshold: float = 1.0,
        loss: str = "sum",
        output_activation: str = "linear",
        l2_penalty: float = 0.0,
        reshuffle: bool = True,
        drop_last: bool = False,
    ) -> None:
        self.layer_sizes = layer_sizes
        self.epochs = epochs
        self.random_state = random_state
        self.n_groups = n_groups
        self.max_steps = max_steps
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.gradient_threshold = gradient_threshold
        self.loss = loss
        self.output_activation = output_activation
        self.l2_penalty = l2_penalty
        self.reshuffle = reshuffle
        self.drop_last = drop_last

    def fit(self, X: Any, y: Any = None) -> Self:
        (state,) = self._train_networks(self._validate_rows(X, reset=True), [self.max_steps])
        self.encoder_weights_, self.decoder_weights_, self.loss_curve_ = state
        return self

    def fit_path(self, X: Any, max_steps: Sequence[int | None]) -> list[Self]:
        """A fitted copy for each of `max_steps`, in ascending order with None last, from one training run."""
        snapshots = [clone(self).set_params(max_steps=steps) for steps in max_steps]
        rows = [snapshot._validate_rows(X, reset=True) for snapshot in snapshots][-1]
        for snapshot, state in zip(snapshots, self._train_networks(rows, max_steps), strict=True):
            snapshot.encoder_weights_, snapshot.decoder_weights_, snapshot.loss_curve_ = state
        return snapshots

    def transform(self, X: Any) -> np.ndarray:
        """(n_rows, n_groups * bottleneck) codes."""
        check_is_fitted(self)
        rows = self._validate_rows(X, reset=False)
        kernel, bias, *layers = (array.astype(np.float32) for array in self.encoder_weights_)
        clips = rows.clips.reshape(len(rows.clips), self.n_groups, -1).swapaxes(0, 1)
        part_kernels, codes = np.split(kernel, rows.pairs.shape[1], axis=2), []
        block_size = len(rows) if len(rows.clips) <= BLOCK_SIZE else BLOCK_SIZE
        for block in np.split(rows.pairs, range(block_size, len(rows), block_size)):
            # The first layer is a sum of one term per clip, and a block has few distinct clips.
            members = [np.unique(column, return_inverse=True) for column in block.T]
            parts = [clips[:, indices] @ part.mT for (indices, _), part in zip(members, part_kernels, strict=True)]
            parts[0] += bias.mT
            terms = np.concatenate([part.swapaxes(0, 1).reshape(part.shape[1], -1) for part in parts])
            term_indices = np.stack([inverse for _, inverse in members], axis=1)
            term_indices[:, 1:] += parts[0].shape[1]
            for tile in np.split(term_indices, range(TILE_PAIRS, len(block), TILE_PAIRS)):
                h = apply_sigmoid_to_sums(terms, tile).reshape(len(tile), self.n_groups, -1).swapaxes(0, 1)
                for next_kernel, next_bias in zip(layers[::2], layers[1::2], strict=True):
                    h = apply_sigmoid(h @ next_kernel.mT + next_bias.mT)
                codes.append(h.swapaxes(0, 1).reshape(len(tile), -1))
        return np.concatenate(codes)

    def inverse_transform(self, X: np.ndarray) -> np.ndarray:
        """The decoder's (n_rows, n_features) reconstruction from codes."""
        check_is_fitted(self, "decoder_weights_")
        h = np.asarray(X, np.float32).reshape(len(X), self.n_groups, -1).swapaxes(0, 1)
        for index in range(0, len(self.decoder_weights_), 2):
            kernel, bias = self.decoder_weights_[index : index + 2]
            h = h @ kernel.mT + bias.mT
            if index + 2 < len(self.decoder_weights_) or self.output_activation == "sigmoid":
                h = apply_sigmoid(h)
        return h.reshape(self.n_groups, len(X), min(self.n_groups, 2), -1).transpose(1, 2, 0, 3).reshape(len(X), -1)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _validate_rows(self, X: Any, reset: bool) -> PairArray:
        rows = validate_points(self, X, reset)
        rows = rows if isinstance(rows, PairArray) else split_rows(rows, min(self.n_groups, 2))
        if rows.clips.shape[1] % self.n_groups:
            raise EstimatorError(f"n_groups={self.n_groups} does not divide a clip's {rows.clips.shape[1]} features")
        return rows

    def _train_networks(
        self, rows: PairArray, max_steps: Sequence[int | None]
    ) -> Iterator[tuple[list[np.ndarray], list[np.ndarray], np.ndarray]]:
        """The encoder, the decoder and the loss curve after each of `max_steps`."""
        if self.loss not in ("sum", "mean") or self.output_activation not in ("linear", "sigmoid"):
            raise EstimatorError('loss must be "sum" or "mean", and output_activation "linear" or "sigmoid"')
        from emolib.estimators._autoencoder import Objective, Trainer

        rng, n_inputs = np.random.default_rng(resolve_seed(self.random_state)), rows.shape[1] // self.n_groups
        sizes = [n_inputs, *self.layer_sizes]
        objective = Objective(
            loss_scale=1.0 if self.loss == "sum" else 1 / n_inputs,
            gradient_threshold=float(self.gradient_threshold),
            l2_penalty=float(self.l2_penalty),
            sigmoid_output=self.output_activation == "sigmoid",
        )
        clips = rows.clips.reshape(len(rows.clips), self.n_groups, -1)
        trainer = Trainer(
            initialize_weights(self.n_groups, sizes + sizes[-2::-1], rng), clips, self.learning_rate, objective
        )
        n_rows = len(rows) - len(rows) % self.batch_size * self.drop_last or len(rows)
        epoch_steps, order = math.ceil(n_rows / self.batch_size), rng.permutation(rows.pairs)
        total_steps = self.epochs * epoch_steps
        stops = [total_steps if steps is None else min(steps, total_steps) for steps in max_steps]
        if stops != sorted(stops):
            raise EstimatorError(f"max_steps={max_steps} must be ascending")
        errors, counts = np.zeros(self.epochs), np.zeros(self.epochs)
        with progress.create_bar("autoencoder steps", total=stops[-1]) as bar:
            for stop in stops:
                while trainer.step_count < stop:
                    epoch, step = divmod(trainer.step_count, epoch_steps)
                    if epoch and not step and self.reshuffle:
                        order = rng.permutation(rows.pairs)
                    n_steps = min(epoch_steps - step, stop - trainer.step_count)
                    chunk = order[:n_rows][step * self.batch_size : (step + n_steps) * self.batch_size]
                    errors[epoch] += trainer.run_steps(chunk, self.batch_size)
                    counts[epoch] += len(chunk) * rows.shape[1]
                    bar.update(n_steps)
                weights = [array.astype(np.float16) for array in trainer.get_weights()]
                yield (
                    weights[: len(weights) // 2],
                    weights[len(weights) // 2 :],
                    errors[counts > 0] / counts[counts > 0],
                )


def initialize_weights(n_networks: int, sizes: Sequence[int], rng: np.random.Generator) -> list[np.ndarray]:
    """For each layer a Glorot-uniform (n_networks, outputs, inputs) kernel and a zero (n_networks, outputs, 1) bias."""
    weights = []
    for n_inputs, n_outputs in pairwise(sizes):
        kernel = rng.uniform(-1, 1, (n_networks, n_outputs, n_inputs)) * np.sqrt(6 / (n_inputs + n_outputs))
        weights += [kernel.astype(np.float32), np.zeros((n_networks, n_outputs, 1), np.float32)]
    return weights
