"""Which pairs of clips a method is trained and tested on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from emolib.datasets import pairs
from emolib.datasets.pair_array import PairArray
from emolib.datasets.tables import FeatureTable
from emolib.datasets.taxonomy import ASPECTS, Taxonomy, load_default_taxonomy
from emolib.errors import EmolibError
from emolib.evaluation._pair_scoring import PairSplit
from emolib.evaluation.folds import get_clip_metadata, list_splits

SIMILAR_SHARE = {"neutrality": 0.5, "arousal": 0.5, "valence": 0.4}  # as Rovetta et al. report


@dataclass(frozen=True)
class PairSampling:
    """How pairs are drawn.

    `n_pairs` training pairs are drawn per aspect and split, up to the number that exist, and `similar_share` of them
    are similar. `aspects` may include "emotion"; one with clips on one side only is skipped. At most `max_pairs` test
    pairs are scored, and at most `dendrogram_clips` test clips clustered. `selection` is "per_aspect"; "one_set", where
    all aspects share one set, of which half have the same emotion; or "unlabelled_embedding", where an autoencoder is
    trained on pairs that are drawn without labels.
    """

    n_pairs: int = 20_000
    similar_share: Mapping[str, float] = field(default_factory=SIMILAR_SHARE.copy)
    max_pairs: int = 100_000
    dendrogram_clips: int = 300
    seed: int = 0
    taxonomy: Taxonomy = field(default_factory=load_default_taxonomy)
    aspects: Sequence[str] = ASPECTS
    selection: Literal["per_aspect", "one_set", "unlabelled_embedding"] = "per_aspect"


def build_pair_splits(table: FeatureTable, cv: Any, sampling: PairSampling) -> list[PairSplit]:
    """A split for each fold of `cv` or, if that is None, one whose test pairs are its training pairs."""
    all_rows, seed = np.arange(len(table)), sampling.seed
    row_splits = [(all_rows, all_rows)] if cv is None else list_splits(table, cv)
    sides = sampling.taxonomy.get_sides(table.emotions)
    if not sides and set(sampling.aspects) != {"emotion"}:
        raise EmolibError("\n".join(sampling.taxonomy.describe_unknown(table.emotions)))
    sides["emotion"] = np.unique(table.emotions, return_inverse=True)[1]
    aspects = [aspect for aspect in sampling.aspects if all(np.ptp(sides[aspect][train]) for train, _ in row_splits)]
    if not aspects:
        raise EmolibError("these emotions differ in no aspect; see [emotions] in study.toml")
    speaker_indices, splits = np.unique(table.speakers, return_inverse=True)[1], []
    for train, test in row_splits:
        n_pairs, metadata = min(sampling.n_pairs, len(train) ** 2), get_clip_metadata(table, train)
        train_pairs = {}
        for aspect in aspects:
            basis = "emotion" if sampling.selection == "one_set" else aspect
            train_pairs[aspect] = pairs.draw_pairs(
                sides[basis][train], n_pairs, sampling.similar_share.get(basis, 0.5), seed
            )
        embedding_pairs = train_pairs
        if sampling.selection == "unlabelled_embedding":
            embedding_pairs = dict.fromkeys(aspects, pairs.draw_pairs(train, n_pairs, None, seed))
        n_leaves = 0 if cv is None else sampling.dendrogram_clips
        train_clips = table.features[train]
        split = PairSplit(
            train=PairArray(train_clips, train_pairs[aspects[0]], metadata | {"y": table.emotions[train]}),
            train_pairs=train_pairs,
            embedding_pairs=embedding_pairs,
            train_sides={aspect: sides[aspect][train] for aspect in aspects},
            test_rows=test,
            test_clips=train_clips if cv is None else table.features[test],
            test_pairs=None if cv is None else pairs.list_distinct_pairs(len(test), sampling.max_pairs, seed),
            test_sides={aspect: sides[aspect][test] for aspect in aspects},
            test_speakers=speaker_indices[test],
            leaves=np.sort(np.random.default_rng(seed).permutation(len(test))[:n_leaves]),
        )
        splits.append(split)
    return splits
