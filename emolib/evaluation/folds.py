"""The folds of a feature table, as every protocol uses them."""

from typing import Any

import numpy as np
from sklearn.model_selection import check_cv

from emolib.datasets.tables import FeatureTable
from emolib.errors import EmolibError


def list_splits(table: FeatureTable, cv: Any) -> list[tuple[np.ndarray, np.ndarray]]:
    """(train, test) row indices from a splitter, which gets the speakers as `groups`, or from a list of them."""
    splits = list(check_cv(cv).split(table.features, table.emotions, table.speakers))
    for train, test in splits:
        if len(shared := np.intersect1d(table.speakers[train], table.speakers[test])):
            raise EmolibError(f"cv puts speaker {shared[0]} in both train and test; use SpeakerKFold or SpeakerHoldout")
    return splits


def get_clip_metadata(table: FeatureTable, rows: np.ndarray) -> dict[str, np.ndarray]:
    """What an estimator's `fit` may ask for by name, apart from the labels."""
    sentences = table.sentences
    return {"groups": table.speakers[rows]} | ({} if sentences is None else {"sentences": sentences[rows]})
