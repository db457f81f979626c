"""How a claim's margins over the specifications become a verdict."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

REPRODUCED, NOT_REPRODUCED, NOT_TESTABLE = "reproduced", "not reproduced", "not testable"
MAX_EXCEPTION_SHARE = 0.2  # of the specifications, which may contradict a verdict
TOLERANCE_POINTS = 1.0  # of accuracy; a specification that misses by less may do so only with this seed


@dataclass(frozen=True)
class Claim:
    """`margins` has a value per specification, the primary one first, that is at least 0 where the claim holds.

    Its index has a level per choice. None means that our data cannot decide the claim. The claim fails only
    where its margin is below -`tolerance`.
    """

    text: str
    rule: str
    paper: str
    ours: str  # under the primary specification
    margins: pd.Series | None
    tolerance: float = TOLERANCE_POINTS


def fit_choice_terms(values: pd.Series) -> pd.DataFrame:
    """A column per choice that has several levels: its least-squares term for each value.

    Specifications that differ in that choice alone are compared with each other. If there are none, as in a half
    factorial, the other choices are taken to be additive.
    """
    levels, terms = values.index.to_frame(index=False).astype(str).assign(constant=""), {}
    for choice in levels.columns[levels.nunique() > 1]:
        others = levels.drop(columns=choice)
        controls = others.agg("|".join, axis=1) if others.duplicated().any() else others
        indicators = pd.get_dummies(levels[choice], dtype=float)
        design = np.hstack([indicators, pd.get_dummies(controls, dtype=float)])
        terms[choice] = indicators @ np.linalg.lstsq(design, values.to_numpy(float))[0][: indicators.shape[1]]
    return pd.DataFrame(terms)


def measure_choice_effects(values: pd.Series) -> pd.Series:
    """For each choice, the largest difference between two of its levels with the other choices fixed; largest first."""
    terms = fit_choice_terms(values)
    return (terms.max() - terms.min()).sort_values(ascending=False, kind="stable")


def find_decisive_choice(margins: pd.Series, tolerance: float) -> str:
    """The choice whose term varies most over the specifications.

    Margins are clipped at twice `tolerance`, so that it matters whether a claim fails and not by how much.
    """
    clipped = margins.clip(-2 * tolerance, 2 * tolerance) if tolerance else margins >= 0
    return str(fit_choice_terms(clipped).std().idxmax())


def average_primary_margins(margins: pd.Series) -> float:
    """The mean margin of the first specification's choices, over their training lengths."""
    choices = margins.index.to_frame().drop(columns="training_steps", errors="ignore")
    return float(margins[(choices == choices.iloc[0]).all(axis=1)].mean())


def decide_verdict(margins: pd.Series | None, tolerance: float = TOLERANCE_POINTS) -> tuple[str, float]:
    """The verdict, and the support: the percentage of specifications in which the claim holds."""
    if margins is None or (margins := margins.dropna()).empty:
        return NOT_TESTABLE, float("nan")
    support, failure_share = (margins >= 0).mean(), (margins < -tolerance).mean()
    primary_fails = average_primary_margins(margins) < -tolerance
    if primary_fails and support <= MAX_EXCEPTION_SHARE:
        return NOT_REPRODUCED, 100 * support
    if len(margins) == 1 or (not primary_fails and support > 0.5 and failure_share <= MAX_EXCEPTION_SHARE):
        return REPRODUCED, 100 * support
    return f"depends on {find_decisive_choice(margins, tolerance).replace('_', ' ')}", 100 * support


def tabulate_claims(claims_by_source: dict[str, Iterable[Claim]]) -> pd.DataFrame:
    rows = []
    for source, claims in claims_by_source.items():
        for claim in claims:
            verdict, support = decide_verdict(claim.margins, claim.tolerance)
            row = {"source": source, "claim": claim.text, "paper": claim.paper, "ours": claim.ours, "verdict": verdict}
            count = 0 if claim.margins is None else len(claim.margins)
            rows.append({**row, "support": support, "specifications": count, "rule": claim.rule})
    return pd.DataFrame(rows)


def format_values(values: Sequence[float] | pd.Series, format_spec: str = ".1f") -> str:
    return " / ".join(f"{value:{format_spec}}" for value in values)
