"""Han et al.'s protocol: fit on the training speakers, send the test clips as bytes, and recognise them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from emolib.datasets.tables import FeatureTable
from emolib.datasets.taxonomy import Taxonomy, load_default_taxonomy
from emolib.evaluation import metrics
from emolib.evaluation._codec_scoring import CodecSplit, fit_estimator, score_codec_path
from emolib.evaluation.folds import get_clip_metadata, list_splits
from emolib.utils.parallel import Call, Executor

SHAPE_COLUMNS = ("bits", "subvectors", "codeword_bits")


@dataclass(frozen=True)
class CodecResults:
    """What `evaluate_codecs` measured. Scores are in percent."""

    rows: pd.DataFrame  # one per codec, classifier and task, with `setting`, the codec's index in its list
    counts: list[dict[str, np.ndarray]]  # for each row, (seeds, speakers, classes, classes); empty if infeasible
    seed: int

    def select(self, mask: pd.Series) -> CodecResults:
        """The results for which `mask`, a condition on `rows`, is True."""
        counts = [self.counts[index] for index in np.flatnonzero(mask)]
        return CodecResults(self.rows[mask].reset_index(drop=True), counts, self.seed)

    def summarize_accuracy(self) -> pd.DataFrame:
        """`rows` with UA and WA, their intervals and their spread over seeds, as in `bitrate.csv`."""
        scores = [
            metrics.estimate_ua_and_wa(counts["counts"], self.seed)
            | {"ua_seed_sd": pd.Series(metrics.compute_ua(counts["counts"].sum(axis=1))).std()}
            if counts
            else {}
            for counts in self.counts
        ]
        return self.rows.join(pd.DataFrame(scores))

    def summarize_difference(self, baseline: str, other: CodecResults | None = None) -> pd.DataFrame:
        """Each row's paired difference in UA and WA from the codec `baseline`, here or in `other`."""
        other = other or self
        references = {
            (row.classifier, row.task): counts["counts"]
            for row, counts in zip(other.rows.itertuples(), other.counts, strict=True)
            if row.codec == baseline and counts
        }
        differences = {}
        for row, counts in zip(self.rows.itertuples(), self.counts, strict=True):
            if counts and row.codec != baseline:
                pair = counts["counts"], references[row.classifier, row.task]
                ua = metrics.estimate_difference("ua", metrics.compute_ua, *pair, self.seed)
                differences[row.Index] = ua | metrics.estimate_difference("wa", metrics.compute_wa, *pair, self.seed)
        rows = self.rows.drop(columns=["distortion", "feasible"]).assign(against=baseline)
        return rows.join(pd.DataFrame.from_dict(differences, "index"), how="inner")

    def summarize_probes(self) -> pd.DataFrame:
        """For each codec, the UA of LDA on its codewords per task, and the share of clips whose speaker it names."""
        rows = []
        for row, counts in zip(self.rows.to_dict("records"), self.counts, strict=True):
            probes = {name.removeprefix("probe/"): array for name, array in counts.items() if name != "counts"}
            scores = {name: row[name] for name in ("front_end", "codec", "built_for", "bits")}
            for name, array in probes.items():
                scores |= metrics.estimate_score(name, metrics.compute_ua, array, self.seed)
            rows += [scores | {"speaker_chance": 100 / probes["speaker"].shape[1]}] if probes else []
        return pd.DataFrame(rows).drop_duplicates(["codec", "built_for", "bits"], ignore_index=True)


def get_task_labels(table: FeatureTable, taxonomy: Taxonomy | None = None) -> dict[str, np.ndarray]:
    """Each clip's class in each task. `negative` is left out unless there are both NEG and IDL clips."""
    sides = (taxonomy or load_default_taxonomy()).get_sides(table.emotions)
    negative = {"negative": np.array(["IDL", "NEG"])[sides["negative"]]} if sides and np.ptp(sides["negative"]) else {}
    return negative | {"emotion": table.emotions}


def evaluate_codecs(
    codecs: Mapping[str, Any],
    table: FeatureTable,
    classifier: Any,
    cv: Any,
    *,
    tasks: Mapping[str, np.ndarray] | None = None,
    teacher: FeatureTable | None = None,
    n_seeds: int = 3,
    train_on_decoded: bool = False,
    probe: bool = False,
    seed: int = 0,
    executor: Executor | None = None,
) -> CodecResults:
    """Fit and score each codec: an estimator with `fit`, `encode`, `decode` and `bits_`, or a list of such.

    `classifier` is any scikit-learn classifier, or a dictionary of them. It is fitted on uncompressed training
    features, or on decoded ones if `train_on_decoded`. `tasks` has each clip's class by task (default:
    `get_task_labels`). `teacher` has other features of the same clips, for a codec whose `fit` takes them. Each codec
    is fitted from `n_seeds` consecutive values of its `random_state`. `probe` also measures what else the bits reveal.
    `seed` is the bootstrap's.
    """
    executor, tasks = executor or Executor(), tasks or get_task_labels(table)
    classifiers = dict(classifier) if isinstance(classifier, Mapping) else {"": classifier}
    row_splits = list_splits(table, cv)
    splits = _build_splits(table, row_splits, tasks)
    taught_splits = [
        replace(split, metadata={**split.metadata, "teacher": teacher.features[train]}) if teacher else split
        for split, (train, _) in zip(splits, row_splits, strict=True)
    ]
    data_shape = min(len(split.X_train) for split in splits), table.features.shape[1]

    # Codecs that differ only in their path parameter are one job.
    paths: dict[tuple[str, Any], dict[int, Any]] = defaultdict(dict)
    rows: list[dict[str, Any]] = []
    for name, settings in codecs.items():
        for index, codec in enumerate(settings if isinstance(settings, Sequence) else [settings]):
            if hasattr(codec, "is_feasible") and not codec.is_feasible(*data_shape):
                shape = codec.n_subvectors * codec.codeword_bits, codec.n_subvectors, codec.codeword_bits
                row = {
                    "codec": name,
                    "setting": index,
                    "built_for": "any",
                    **dict(zip(SHAPE_COLUMNS, shape, strict=True)),
                }
                rows += [row | {"task": task, "classifier": key, "counts": {}} for key in classifiers for task in tasks]
            elif hasattr(codec, "fit_path"):
                paths[name, (type(codec), joblib.hash(codec.get_params() | {codec.path_parameter: None}))][index] = (
                    codec
                )
            else:
                paths[name, index][index] = codec

    options = {"classifiers": classifiers, "train_on_decoded": train_on_decoded, "probe": probe}
    jobs = []  # the codec's name, its settings, its task, and a call per seed and fold
    for (name, _), path in paths.items():
        first = next(iter(path.values()))
        is_random = any(parameter.endswith("random_state") for parameter in first.get_params())
        for task in tasks if get_tags(first).target_tags.required else [None]:
            calls = [
                options | {"path": list(path.values()), "split": split, "task": task, "seed_offset": offset}
                for offset in range(n_seeds if is_random else 1)
                for split in (taught_splits if has_fit_parameter(first, "teacher") else splits)
            ]
            jobs.append((name, list(path), task, calls))

    def add_classifiers(missing: list[Call]) -> list[Call]:
        fitted = {id(split.X_train): _fit_classifiers(classifiers, split, executor) for split in splits}
        return [{**call, "fitted": fitted[id(call["split"].X_train)]} for call in missing]

    all_calls = [call for *_, calls in jobs for call in calls]
    results = iter(executor.map(score_codec_path, all_calls, "codecs", checkpoint=True, prepare=add_classifiers))
    for name, settings, task, calls in jobs:
        outputs = [next(results) for _ in calls]
        for position, index in enumerate(settings):
            arrays = {key: np.array([output[key][position] for output in outputs]) for key in outputs[0]}
            rows += [{"codec": name, "setting": index} | row for row in _pool_results(arrays, len(splits), task)]
    rows.sort(key=lambda row: (list(codecs).index(row["codec"]), row["setting"]))
    counts = [row.pop("counts") for row in rows]
    frame = pd.DataFrame({"corpus": table.corpus, "front_end": table.front_end} | row for row in rows)
    frame = frame.astype(dict.fromkeys(SHAPE_COLUMNS[1:], "Int64")).assign(feasible=[bool(c) for c in counts])
    return CodecResults(frame.assign(distortion=frame.get("distortion", np.nan)), counts, seed)


def _build_splits(
    table: FeatureTable, row_splits: Sequence[tuple[np.ndarray, np.ndarray]], tasks: Mapping[str, np.ndarray]
) -> list[CodecSplit]:
    labels = {task: np.unique(y, return_inverse=True)[1] for task, y in tasks.items()}
    speakers = np.unique(np.concatenate([table.speakers[test] for _, test in row_splits]))
    return [
        CodecSplit(
            X_train=table.features[train],
            X_test=table.features[test],
            y_train={task: y[train] for task, y in labels.items()},
            y_test={task: y[test] for task, y in labels.items()},
            n_classes={task: int(y.max()) + 1 for task, y in labels.items()},
            metadata=get_clip_metadata(table, train),
            test_speakers=speakers.searchsorted(table.speakers[test]),
            n_speakers=len(speakers),
        )
        for train, test in row_splits
    ]


def _fit_classifiers(
    classifiers: Mapping[str, Any], split: CodecSplit, executor: Executor
) -> dict[tuple[str, str], Any]:
    keys = [(name, task) for name in classifiers for task in split.y_train]
    shared = {"X": split.X_train, "metadata": split.metadata}
    calls = [shared | {"estimator": classifiers[name], "y": split.y_train[task]} for name, task in keys]
    return dict(zip(keys, executor.map(fit_estimator, calls, "classifiers"), strict=True))


def _pool_results(arrays: dict[str, np.ndarray], n_folds: int, task: str | None) -> list[dict[str, Any]]:
    """A row per classifier and task, from one codec's arrays, whose first axis is the seeds and then the folds."""
    shape, distortion = arrays.pop("shape"), arrays.pop("distortion")
    counts = {key: array.reshape(-1, n_folds, *array.shape[1:]).sum(axis=1) for key, array in arrays.items()}
    probes = {key: counts.pop(key) for key in list(counts) if key.startswith("probe/")}
    row: dict[str, Any] = {"built_for": task or "any", "bits": int(shape[:, 0].max())}
    for column, values in zip(SHAPE_COLUMNS[1:], shape.T[1:], strict=True):  # empty unless all seeds agree
        row[column] = None if np.ptp(values) or not values[0] else int(values[0])
    row["distortion"] = float(distortion.mean())
    names = [key.removeprefix("counts/").rpartition("/") for key in counts]
    return [
        {"task": scored_task, "classifier": classifier, **row, "counts": {"counts": array} | probes}
        for (classifier, _, scored_task), array in zip(names, counts.values(), strict=True)
    ]
