"""The invariant embedding in Rovetta et al.'s pipeline, under conditions that could explain its gain away."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler

from emolib.datasets.tables import FeatureTable
from emolib.estimators import ClipwiseTransformer, CosineComparator, InvariantEmbedding, SpeakerHoldout
from emolib.evaluation import metrics
from emolib.evaluation._codec_scoring import count_identified_speakers, fit_estimator
from emolib.evaluation.folds import get_clip_metadata, list_splits
from emolib.evaluation.pairs import PairResults
from emolib.extractors import registry
from emolib.plotting.labels import get_name
from emolib.study.experiments.pair_methods import PairStudy
from emolib.study.experiments.transfer import Splits, match_statistics, stack_corpora

VOTE, COSINE = "vote", "cosine"


def select_teacher(front_ends: Sequence[str]) -> str:
    """The front end that the headline embedding reads and that guides the distilled codec: Whisper, else the last."""
    return "whisper" if "whisper" in front_ends else front_ends[-1]


def count_views(table: FeatureTable) -> int:
    return max(1, len(registry.get_feature_groups(table.front_end, table.columns)) - 1)


def create_embedding(table: FeatureTable, seed: int) -> InvariantEmbedding:
    return InvariantEmbedding(random_state=seed, n_views=count_views(table))


def evaluate_embedding(study: PairStudy, embedding: Any = None, cv: Any = None) -> PairResults:
    """An embedding of clips (default: the invariant one) with the paper's quantiser, and with the cosine alone."""
    step = ClipwiseTransformer(embedding or create_embedding(study.table, study.parameters["seed"]))
    methods = {VOTE: make_pipeline(step, study.create_quantiser()), COSINE: make_pipeline(step, CosineComparator())}
    return study.evaluate(methods, cv=cv)


def summarize_embedding(results: PairResults) -> pd.DataFrame:
    """The vote's accuracy per aspect, with the adjusted Rand index of the cosine's tree, averaged over the folds."""
    accuracy, trees = results.summarize_accuracy(), results.summarize_clustering()
    rows = accuracy[accuracy["method"] == VOTE].drop(columns=["method", "protocol"])
    return rows.assign(front_end=results.table.front_end, ari=trees["ari"][trees["method"] == COSINE].mean())


def evaluate_conditions(study: PairStudy, other: FeatureTable) -> pd.DataFrame:
    """`summarize_embedding` under each condition that the study's corpus and `other` allow."""
    frames = []
    for name, table, cv in _list_conditions(study, other):
        frames.append(
            summarize_embedding(evaluate_embedding(replace(study, table=table), cv=cv)).assign(condition=name)
        )
    return pd.concat(frames, ignore_index=True).set_index(["condition", "front_end"]).reset_index()


def evaluate_ablations(study: PairStudy) -> pd.DataFrame:
    """The embedding without each of its steps, on every third training speaker of the study's corpus."""
    train, _ = list_splits(study.table, SpeakerHoldout.from_clips(study.table.clips))[0]
    table, seed = study.table[train], study.parameters["seed"]
    if len(set(table.speakers)) < 2:
        return pd.DataFrame(columns=["variant", "aspect", "balanced", "ari"])
    n_components, n_views = InvariantEmbedding().n_components, count_views(table)
    variants = {
        "All steps": (table, InvariantEmbedding(n_components, seed, n_views=n_views)),
        "Half the components": (table, InvariantEmbedding(n_components // 2, seed, n_views=n_views)),
        "Twice the components": (table, InvariantEmbedding(n_components * 2, seed, n_views=n_views)),
        "No neighbour average": (table, InvariantEmbedding(n_components, seed, n_views=n_views, neighbour_fraction=0)),
        "No whitening": (table, InvariantEmbedding(n_components, seed, shrinkage=1e4)),
        "No sentence means": (_set_sentences(table, "one"), InvariantEmbedding(n_components, seed, n_views=n_views)),
        "PCA alone": (table, make_pipeline(StandardScaler(), PCA(n_components, random_state=seed), Normalizer())),
    }
    return (
        pd.concat(
            summarize_embedding(evaluate_embedding(replace(study, table=data), embedding, SpeakerHoldout())).assign(
                variant=name
            )
            for name, (data, embedding) in variants.items()
        )
        .set_index("variant")
        .reset_index()
    )


def evaluate_speaker_identification(study: PairStudy) -> pd.DataFrame:
    """How often LDA names a test speaker from the features and from their embedding, given every second clip."""
    table, seed = study.table, study.parameters["seed"]
    train, test = list_splits(table, SpeakerHoldout.from_clips(table.clips))[0]
    names, speakers = np.unique(table.speakers[test], return_inverse=True)
    call = {
        "embedding": create_embedding(table, seed),
        "X_train": table.features[train],
        "X_test": table.features[test],
    }
    call |= {"metadata": get_clip_metadata(table, train), "speakers": speakers}
    (counts,) = study.executor.map(identify_speakers, [call], "speaker classifiers", checkpoint=True)
    return pd.DataFrame(
        {"corpus": table.corpus, "front_end": table.front_end, "representation": name}
        | metrics.estimate_score("speaker", metrics.compute_wa, array, seed)
        | {"speaker_chance": 100 / len(names)}
        for name, array in counts.items()
    )


def identify_speakers(
    embedding: Any, X_train: np.ndarray, X_test: np.ndarray, metadata: dict[str, np.ndarray], speakers: np.ndarray
) -> dict[str, np.ndarray]:
    embedded = fit_estimator(embedding, X_train, None, metadata).transform(X_test)
    inputs = {"features": X_test, "invariant": embedded}
    return {name: count_identified_speakers(X, speakers, speakers.max() + 1) for name, X in inputs.items()}


def _list_conditions(study: PairStudy, other: FeatureTable) -> Iterator[tuple[str, FeatureTable, Splits | None]]:
    table, corpus = study.table, get_name(study.table.corpus)
    yield f"{corpus}, unseen speakers", table, None
    if table.sentences is not None and len(names := np.unique(table.sentences)) > 1:
        yield "No sentence identities", _set_sentences(table, ""), None
        is_first_half = np.isin(table.sentences, names[::2])
        for name, is_same in {
            "Half the sentences, tested on the same": True,
            "Half the sentences, tested on the others": False,
        }.items():
            splits = [
                (train[is_first_half[train] == half], test[(is_first_half[test] == half) == is_same])
                for train, test in list_splits(table, study.create_cv())
                for half in (True, False)
            ]
            yield name, table, [split for split in splits if min(map(len, split)) > 1]
    if other.corpus != table.corpus:
        yield f"{get_name(other.corpus)}, unseen speakers", other, None
        for source, target in ((other, table), (table, other)):
            route = f"{get_name(source.corpus)} → {get_name(target.corpus)}"
            yield route, *stack_corpora(source, target)
            yield f"{route}, normalised", *stack_corpora(source, match_statistics(target, source))


def _set_sentences(table: FeatureTable, sentence: str) -> FeatureTable:
    """The table with one sentence for all clips; "" means that the sentences are unknown."""
    return replace(table, clips=table.clips.assign(sentence=sentence))
