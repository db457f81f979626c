"""Recognising the emotion of unseen speakers from uncompressed features."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from emolib.datasets.tables import FeatureTable
from emolib.evaluation import metrics
from emolib.evaluation._codec_scoring import fit_estimator
from emolib.evaluation.folds import get_clip_metadata, list_splits
from emolib.utils.parallel import Executor


@dataclass(frozen=True)
class RecognitionResults:
    """What `evaluate_recognition` measured. The arrays hold the test clips of all folds."""

    y_true: np.ndarray
    y_pred: np.ndarray
    speakers: np.ndarray
    validation: pd.DataFrame  # each fold's `cv_results_`, if the classifier is a `ShrinkageLDACV`

    def summarize_accuracy(self, seed: int = 0) -> dict[str, float]:
        """UA and WA in percent, with their intervals."""
        return metrics.estimate_accuracy(self.y_true, self.y_pred, self.speakers, seed)


def evaluate_recognition(
    classifier: Any, table: FeatureTable, cv: Any, *, executor: Executor | None = None
) -> RecognitionResults:
    """Fit any scikit-learn classifier on each training split of `cv`, and predict the test clips' emotions."""
    splits = list_splits(table, cv)
    calls = [
        {"classifier": classifier, "X": table.features, "y": table.emotions, "train": train, "test": test}
        | {"metadata": get_clip_metadata(table, train)}
        for train, test in splits
    ]
    folds = (executor or Executor()).map(predict_fold, calls, "classifiers", checkpoint=True)
    tested, y_pred = np.concatenate([test for _, test in splits]), np.concatenate([fold["y_pred"] for fold in folds])
    validation = pd.concat(
        pd.DataFrame({name: array for name, array in fold.items() if name != "y_pred"}).assign(fold=index)
        for index, fold in enumerate(folds)
    )
    return RecognitionResults(table.emotions[tested], y_pred, table.speakers[tested], validation.reset_index(drop=True))


def predict_fold(
    classifier: Any, X: np.ndarray, y: np.ndarray, train: np.ndarray, test: np.ndarray, metadata: dict[str, np.ndarray]
) -> dict[str, np.ndarray]:
    fitted = fit_estimator(classifier, X[train], y[train], metadata)
    validation = fitted.cv_results_ if hasattr(fitted, "feature_group_") else {}
    return {"y_pred": np.asarray(fitted.predict(X[test]), str), **validation}
