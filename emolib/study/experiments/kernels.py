"""Rovetta et al.'s outlook: mu_id as a kernel, for kernel PCA and novelty detection."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.decomposition import KernelPCA
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import OneClassSVM

from emolib.datasets.taxonomy import ASPECTS
from emolib.estimators import PosteriorEmbedding
from emolib.evaluation import metrics
from emolib.evaluation._codec_scoring import fit_estimator
from emolib.evaluation.folds import get_clip_metadata, list_splits
from emolib.inference import agreement
from emolib.study.experiments.comparators import create_recogniser
from emolib.study.experiments.invariance import create_embedding
from emolib.study.experiments.pair_methods import PairStudy

KERNELS = ("Gaussian on the features", "Cosine of the invariant embedding", "mu_id of the comparator")
N_COMPONENTS, N_NEIGHBOURS, OUTLIER_SHARE, MAX_REFERENCE_CLIPS = 3, 15, 0.5, 1000


def select_normal_emotion(emotions: np.ndarray) -> str:
    """What novelty detection treats as normal: neutral speech or, without it, the commonest emotion."""
    return "neutral" if "neutral" in emotions else str(pd.Series(emotions).mode()[0])


def evaluate_kernels(study: PairStudy) -> tuple[pd.DataFrame, dict[str, np.ndarray], np.ndarray]:
    """Each kernel's scores on unseen speakers; and the first fold's kernel PCA coordinates, with their emotions.

    `ua` is that of nearest neighbours in the components. `auc` is the mean over speakers of how well a one-class SVM,
    fitted on the training speakers' normal clips, ranks the other clips as novel.
    """
    table, seed, splits = study.table, study.parameters["seed"], list_splits(study.table, study.create_cv())
    posterior = PosteriorEmbedding(create_recogniser(table, study.parameters["shrinkages"], seed))
    normal, calls = select_normal_emotion(table.emotions), []
    for train, test in splits:
        sides = study.taxonomy.get_sides(np.unique(table.emotions[train]))
        call = {"X_train": table.features[train], "X_test": table.features[test], "y_train": table.emotions[train]}
        calls.append(
            call
            | {"metadata": get_clip_metadata(table, train), "normal": normal, "seed": seed}
            | {"embedding": create_embedding(table, seed), "posterior": posterior}
            | {"memberships": {aspect: np.eye(2)[sides[aspect]] for aspect in ASPECTS}}
        )
    folds = study.executor.map(apply_kernels, calls, "kernel methods", checkpoint=True)
    tested, rows = table[np.concatenate([test for _, test in splits])], []
    for kernel in KERNELS:
        y_pred, novelty = (
            np.concatenate([fold[f"{kernel}/{name}"] for fold in folds]) for name in ("y_pred", "novelty")
        )
        clips = pd.DataFrame({"is_novel": tested.emotions != normal, "novelty": novelty}).groupby(tested.speakers)
        aucs = np.array([100 * roc_auc_score(*c.T.to_numpy(float)) for _, c in clips if c["is_novel"].nunique() > 1])
        counts = metrics.count_speaker_confusions(tested.emotions, y_pred, tested.speakers)
        row = {"corpus": table.corpus, "front_end": table.front_end, "kernel": kernel}
        scores = metrics.estimate_score("ua", metrics.compute_ua, counts, seed)
        if len(aucs):
            scores |= metrics.estimate_score(
                "auc", lambda total: total[..., 0, 0], aucs.reshape(-1, 1, 1) / len(aucs), seed
            )
        rows.append({**row, **scores})
    return pd.DataFrame(rows), {k: folds[0][f"{k}/components"] for k in KERNELS}, table.emotions[splits[0][1]]


def apply_kernels(
    X_train: np.ndarray,
    X_test: np.ndarray,
    y_train: np.ndarray,
    metadata: dict[str, np.ndarray],
    normal: str,
    seed: int,
    embedding: Any,
    posterior: Any,
    memberships: Mapping[str, np.ndarray],
) -> dict[str, np.ndarray]:
    """For each kernel, the test clips' `components`, `y_pred` and `novelty`."""
    references = np.random.default_rng(seed).permutation(len(X_train))[:MAX_REFERENCE_CLIPS]
    X, y, n_references = np.concatenate([X_train[references], X_test]), y_train[references], len(references)
    standardized = StandardScaler().fit(X_train).transform(X)
    embedded = fit_estimator(embedding, X_train, None, metadata).transform(X)
    p = fit_estimator(posterior, X_train, y_train, metadata).transform(X)
    matrices = (
        rbf_kernel(standardized, standardized[:n_references], 0.5 / X.shape[1]),
        embedded @ embedded[:n_references].T,
        agreement.compute_mu_id(agreement.compute_agreement(p[:, None], p[:n_references], memberships)),
    )
    arrays, is_normal = {}, y == normal
    for kernel, matrix in zip(KERNELS, matrices, strict=True):
        train, test = np.split(matrix.astype(float), [n_references])
        pca = KernelPCA(N_COMPONENTS, kernel="precomputed", eigen_solver="arpack", random_state=seed)
        neighbours = KNeighborsClassifier(min(N_NEIGHBOURS, n_references)).fit(pca.fit_transform(train), y)
        detector = OneClassSVM(kernel="precomputed", nu=OUTLIER_SHARE).fit(train[np.ix_(is_normal, is_normal)])
        arrays[f"{kernel}/components"] = pca.transform(test).astype(np.float32)
        arrays[f"{kernel}/y_pred"] = neighbours.predict(pca.transform(test))
        arrays[f"{kernel}/novelty"] = -detector.decision_function(test[:, is_normal]).astype(np.float32)
    return arrays
