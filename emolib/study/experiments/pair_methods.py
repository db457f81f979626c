"""The pair study's methods, splits and sampling, built from the parameters in `study.toml`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from emolib.datasets import pairs
from emolib.datasets.tables import FeatureTable
from emolib.datasets.taxonomy import Taxonomy
from emolib.estimators import ClipwiseTransformer, MajorityVoteVQ, PairAutoencoder, SpeakerKFold
from emolib.evaluation.pair_splits import PairSampling
from emolib.evaluation.pairs import PUBLISHED, UNSEEN_SPEAKERS, PairResults, evaluate_pairs
from emolib.utils.parallel import Executor

PROTOCOLS = (PUBLISHED, UNSEEN_SPEAKERS)
PAPER_METHODS = ("NF", "AF", "AFL")
N_LLDS = 32  # in IS09


@dataclass(frozen=True)
class PairStudy:
    """One feature table under the study's parameters. `evaluate` is `evaluate_pairs` with those filled in."""

    table: FeatureTable
    parameters: Mapping[str, Any]
    taxonomy: Taxonomy
    executor: Executor

    @property
    def n_llds(self) -> int:
        """The number of AFL's networks: IS09's low-level descriptors, or as many as other features allow."""
        return math.gcd(N_LLDS, self.table.features.shape[1])

    def create_cv(self, protocol: str = UNSEEN_SPEAKERS) -> SpeakerKFold | None:
        if protocol == PUBLISHED:
            return None
        return SpeakerKFold.from_clips(self.table.clips, self.parameters["folds"], self.parameters["emodb_folds"])

    def create_sampling(self, protocol: str = UNSEEN_SPEAKERS, **changes: Any) -> PairSampling:
        n_pairs = self.parameters["unseen_pairs"]
        if protocol == PUBLISHED:
            paper_count = min(pairs.count_paper_pairs(self.table.emotions), self.parameters["max_pairs"])
            n_pairs = self.parameters["published_pairs"] or paper_count
        options = {name: self.parameters[name] for name in ("similar_share", "max_pairs", "dendrogram_clips", "seed")}
        return replace(PairSampling(n_pairs, taxonomy=self.taxonomy, **options), **changes)

    def create_quantiser(self, n_codewords: int | None = None) -> MajorityVoteVQ:
        return MajorityVoteVQ(n_codewords or self.parameters["codebook_size"], self.parameters["seed"])

    def create_paper_methods(
        self, protocol: str, n_codewords: int | None = None, **changes: Any
    ) -> dict[str, Pipeline]:
        """NF, AF and AFL. `changes` are parameters of `PairAutoencoder`."""
        parameters, scaler = self.parameters, ClipwiseTransformer(StandardScaler())
        options = {name: parameters[name] for name in ("batch_size", "learning_rate", "gradient_threshold")}
        options |= {"random_state": parameters["seed"]} | changes
        epochs = parameters["epochs" if protocol == PUBLISHED else "unseen_epochs"]
        embeddings: dict[str, list[PairAutoencoder]] = {
            "NF": [],
            "AF": [PairAutoencoder(parameters["af_layers"], epochs, **options)],
            "AFL": [PairAutoencoder(parameters["afl_layers"], epochs, n_groups=self.n_llds, **options)],
        }
        quantiser = self.create_quantiser(n_codewords)
        return {name: make_pipeline(scaler, *steps, quantiser) for name, steps in embeddings.items()}

    def evaluate(
        self,
        methods: Mapping[str, Any],
        protocol: str = UNSEEN_SPEAKERS,
        *,
        cv: Any = None,
        n_seeds: int = 0,
        **changes: Any,
    ) -> PairResults:
        """`cv` and `n_seeds` replace the protocol's, and `changes` are fields of `PairSampling`."""
        return evaluate_pairs(
            methods,
            self.table,
            cv or self.create_cv(protocol),
            sampling=self.create_sampling(protocol, **changes),
            n_seeds=n_seeds or self.parameters["kmeans_seeds"],
            executor=self.executor,
        )
