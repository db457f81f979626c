"""Rovetta et al.'s result under other ways of settling what the paper leaves open, and under controls."""

import math
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from emolib.datasets.taxonomy import Taxonomy
from emolib.estimators import ClipwiseTransformer
from emolib.evaluation.pair_splits import build_pair_splits
from emolib.evaluation.pairs import PUBLISHED, UNSEEN_SPEAKERS
from emolib.study.experiments.pair_methods import PROTOCOLS, PairStudy

# For each choice, the primary level and then the alternative, with what each changes.
TRAINING_CHOICES: dict[str, dict[str, dict[str, Any]]] = {
    "loss": {"sum": {}, "mean": {"loss": "mean"}},
    "optimiser_defaults": {"Keras": {}, "MATLAB": {"l2_penalty": 1e-4, "reshuffle": False, "drop_last": True}},
    "output_activation": {"linear": {}, "sigmoid": {"output_activation": "sigmoid"}},
}
PAIR_SELECTIONS = {"per aspect": "per_aspect", "one set": "one_set"}
ASPECT_TABLES: dict[str, dict[str, dict[str, str]]] = {
    "ours": {},
    "alternative": {"disgust": {"arousal": "high"}, "neutral": {"valence": "negative"}},
}
CHOICES = (*TRAINING_CHOICES, "pairs", "aspect_table", "training_steps", "test_data")
TEST_DATA = {PUBLISHED: "training pairs", UNSEEN_SPEAKERS: "unseen speakers"}


def list_variants(count: int) -> list[dict[str, str]]:
    """The first `count` of 9 sets of choices. The first is the primary one, and the second differs only in `pairs`.

    The others, with the first, are a half factorial of the four remaining choices, in which no choice is confounded
    with an interaction of two. `pairs` is not among those four, because with one set of pairs nearly every codevector
    votes for the majority class, whatever the other choices are.
    """
    levels = {name: list(options) for name, options in TRAINING_CHOICES.items()}
    levels |= {"pairs": list(PAIR_SELECTIONS), "aspect_table": list(ASPECT_TABLES)}
    rows = [(a, b, c, 0, a ^ b ^ c) for a, b, c in product((0, 1), repeat=3)]
    rows.insert(1, (0, 0, 0, 1, 0))
    return [{name: levels[name][bit] for name, bit in zip(levels, row, strict=True)} for row in rows[:count]]


def count_training_steps(study: PairStudy, protocol: str) -> int:
    """The number of batches in the protocol's full training, on its smallest fold."""
    splits = build_pair_splits(study.table, study.create_cv(protocol), study.create_sampling(protocol))
    epochs = study.parameters["epochs" if protocol == PUBLISHED else "unseen_epochs"]
    return epochs * math.ceil(min(len(split.train) for split in splits) / study.parameters["batch_size"])


def evaluate_snapshots(
    study: PairStudy,
    protocol: str,
    steps: Sequence[int | None],
    training: Mapping[str, Any] | None = None,
    **sampling: Any,
) -> pd.DataFrame:
    """NF, AF and AFL after each of `steps` (None is the full training): accuracy, shape and, if defined, `ari`."""
    methods: dict[str, Any] = {"NF": study.create_paper_methods(protocol)["NF"]}
    for count in steps:
        pipelines = study.create_paper_methods(protocol, max_steps=count, **(training or {}))
        methods |= {f"{name} {count}": pipelines[name] for name in ("AF", "AFL")}
    results = study.evaluate(methods, protocol, **sampling)
    frame = results.summarize_accuracy("NF").merge(results.summarize_shape())
    if protocol == UNSEEN_SPEAKERS:
        frame = frame.join(results.summarize_clustering().groupby("method")["ari"].mean(), on="method")
    return pd.concat(
        frame[frame["method"].isin(["NF", f"AF {count}", f"AFL {count}"])].assign(
            method=lambda rows: rows["method"].str.partition(" ")[0],
            training_steps=count_training_steps(study, protocol) if count is None else count,
        )
        for count in steps
    )


def list_snapshot_steps(study: PairStudy) -> list[int]:
    """`snapshot_steps`, and the length of the training on unseen speakers, so that the protocols can be matched."""
    matched = count_training_steps(study, UNSEEN_SPEAKERS)
    steps = {count for count in study.parameters["snapshot_steps"] if count < matched} | {matched}
    return sorted(count for count in steps if count <= count_training_steps(study, PUBLISHED))


def evaluate_training_length(study: PairStudy) -> pd.DataFrame:
    """The primary choices under both protocols, from the untrained network to the full training."""
    frames = []
    for protocol in PROTOCOLS:
        full_length = count_training_steps(study, protocol)
        steps = [0, *(count for count in list_snapshot_steps(study) if count < full_length)]
        frames += [evaluate_snapshots(study, protocol, [None]), evaluate_snapshots(study, protocol, steps)]
    return pd.concat(frames, ignore_index=True)


def evaluate_specifications(study: PairStudy, training_length: pd.DataFrame) -> pd.DataFrame:
    """A row per specification, aspect and method. Specification 1 is the primary one.

    Each set of choices trains from a seed of its own, so that no choice's effect rests on one initialisation.
    """
    primary, *variants = list_variants(study.parameters["training_variants"])
    frames = [training_length[training_length["training_steps"] > 0].assign(**primary)]
    for offset, variant in enumerate(variants, 1):
        training = {k: v for name, options in TRAINING_CHOICES.items() for k, v in options[variant[name]].items()}
        training["random_state"] = study.parameters["seed"] + offset
        changes = ASPECT_TABLES[variant["aspect_table"]]
        taxonomy = Taxonomy(
            {name: {**entry, **changes.get(name, {})} for name, entry in study.taxonomy.emotions.items()}
        )
        sampling = {"selection": PAIR_SELECTIONS[variant["pairs"]], "taxonomy": taxonomy}
        frames.append(
            evaluate_snapshots(study, PUBLISHED, list_snapshot_steps(study), training, **sampling).assign(**variant)
        )
    frame = pd.concat(frames, ignore_index=True)
    frame["test_data"] = frame.pop("protocol").map(TEST_DATA)
    frame["specification"] = 1 + frame.groupby(list(CHOICES), sort=False).ngroup()
    return frame.set_index(["specification", *CHOICES]).reset_index()


def evaluate_unlabelled_pairs(study: PairStudy, training_length: pd.DataFrame) -> pd.DataFrame:
    """Total accuracy on the training pairs, with autoencoders whose own pairs were drawn with and without labels."""
    keys = ["training_steps", "aspect", "method"]
    labelled = training_length[training_length["protocol"] == PUBLISHED].set_index(keys)["total"]
    unlabelled = evaluate_snapshots(study, PUBLISHED, list_snapshot_steps(study), selection="unlabelled_embedding")
    frame = unlabelled[unlabelled["method"] != "NF"].set_index(keys)["total"].to_frame("without_labels")
    frame = frame.assign(with_labels=labelled).join(labelled.xs("NF", level="method").rename("nf"))
    return frame[["nf", "with_labels", "without_labels"]].reset_index()


def evaluate_controls(study: PairStudy) -> pd.DataFrame:
    """NF, and PCA of the pair in place of each autoencoder, with as many dimensions, under both protocols."""
    n_features, scaler = study.table.features.shape[1], ClipwiseTransformer(StandardScaler())
    groups = np.arange(2 * n_features).reshape(2, study.n_llds, -1).swapaxes(0, 1).reshape(study.n_llds, -1)
    per_group = PCA(min(study.parameters["afl_layers"][-1], groups.shape[1]), svd_solver="covariance_eigh")
    reducers = {
        "PCA": PCA(min(study.parameters["af_layers"][-1], n_features), svd_solver="covariance_eigh"),
        "PCA per LLD": make_column_transformer(*((per_group, columns) for columns in groups)),
    }
    methods = {"NF": study.create_paper_methods(PUBLISHED)["NF"]}
    methods |= {name: make_pipeline(scaler, reducer, study.create_quantiser()) for name, reducer in reducers.items()}
    return pd.concat([study.evaluate(methods, p).summarize_accuracy("NF") for p in PROTOCOLS], ignore_index=True)


def summarize_gains(specifications: pd.DataFrame) -> pd.DataFrame:
    """A row per specification, with the autoencoders' mean gain over NF.

    The gain is in the paper's total accuracy on training pairs, and in balanced accuracy on unseen speakers.
    """
    is_published = specifications["test_data"] == TEST_DATA[PUBLISHED]
    frame = specifications.assign(score=specifications["total"].where(is_published, specifications["balanced"]))
    wide = frame.pivot(index=["specification", *CHOICES, "aspect"], columns="method", values="score")
    gains = wide[["AF", "AFL"]].mean(axis=1) - wide["NF"]
    return gains.groupby(["specification", *CHOICES]).mean().reset_index(name="gain")
