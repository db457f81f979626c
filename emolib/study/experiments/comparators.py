"""The supervised recogniser, and the comparators that embed each clip once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from emolib.datasets.tables import FeatureTable
from emolib.datasets.taxonomy import ASPECTS
from emolib.estimators import (
    AgreementComparator,
    ClipwiseTransformer,
    CosineComparator,
    PosteriorEmbedding,
    ShrinkageLDA,
    ShrinkageLDACV,
)
from emolib.evaluation.folds import list_splits
from emolib.evaluation.pairs import PairResults
from emolib.extractors import registry
from emolib.study.experiments.pair_methods import PairStudy

N_LANDMARKS = 600
FEW_SHOT_SHRINKAGE = 0.9  # fixed, because a few clips leave none to validate on


def create_recogniser(
    table: FeatureTable, shrinkages: Sequence[float], seed: int, kernel: bool = True
) -> ShrinkageLDACV:
    """LDA that selects among the front end's feature groups or, if it has none, may select a Gaussian kernel."""
    groups = registry.get_feature_groups(table.front_end, table.columns)
    n_landmarks = N_LANDMARKS if kernel and len(groups) == 1 else 0
    return ShrinkageLDACV(shrinkages, feature_groups=groups, n_landmarks=n_landmarks, random_state=seed)


def create_comparator(classifier: Any) -> Pipeline:
    return make_pipeline(ClipwiseTransformer(PosteriorEmbedding(classifier)), AgreementComparator())


def evaluate_comparators(study: PairStudy) -> PairResults:
    """The label-free distance and the supervised comparator, in each aspect and in the emotion itself."""
    title = registry.get_title(study.table.front_end)
    recogniser = create_recogniser(study.table, study.parameters["shrinkages"], study.parameters["seed"])
    methods = {
        f"{title} distance": make_pipeline(ClipwiseTransformer(StandardScaler()), CosineComparator()),
        f"{title} comparator": create_comparator(recogniser),
    }
    return study.evaluate(methods, n_seeds=1, aspects=(*ASPECTS, "emotion"))


def evaluate_learning_curve(study: PairStudy, sizes: Sequence[int], n_draws: int) -> pd.DataFrame:
    """The comparator with only so many labelled clips per emotion, over random draws. Nothing is tuned."""
    rng, emotions, curves = np.random.default_rng(study.parameters["seed"]), study.table.emotions, []
    methods = {
        f"{registry.get_title(study.table.front_end)} comparator": create_comparator(ShrinkageLDA(FEW_SHOT_SHRINKAGE))
    }
    for size in sizes:
        cv = []
        for train, test in list_splits(study.table, study.create_cv()) * n_draws:
            shuffled = pd.Series(rng.permutation(train))
            cv.append((shuffled.groupby(emotions[shuffled]).head(size).to_numpy(), test))
        results = study.evaluate(methods, cv=cv, n_seeds=1, aspects=(*ASPECTS, "emotion"), dendrogram_clips=0)
        curves.append(results.summarize_accuracy().assign(labelled_clips=size))
    return pd.concat(curves, ignore_index=True).drop(columns="calibration_error").dropna(axis=1, how="all")
