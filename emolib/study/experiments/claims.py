"""Each claim of both papers, with its rule and its margin under every specification."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from emolib.evaluation import metrics
from emolib.study.experiments import codec_sensitivity, pair_sensitivity, papers
from emolib.study.experiments.verdicts import Claim, average_primary_margins, format_values

MATCH_POINTS = 3.0  # within which an accuracy matches the paper's, and a loss is acceptable
NEGLIGIBLE_POINTS = 1.0
MIN_ARI, MIN_RANK_CORRELATION = 5.0, 0.5
AUTOENCODERS = ["AF", "AFL"]


def list_table_3_claims(specifications: pd.DataFrame) -> Iterator[Claim]:
    """Rovetta et al.'s claims about the training pairs, from the rows of `sensitivity_pairs.csv`."""
    rows = specifications[specifications["test_data"] == "training pairs"]
    paper = papers.ROVETTA_TABLE_3.set_index(["aspect", "method"])
    totals, paper_totals = _pivot_methods(rows, "total"), paper["total"].unstack()
    for aspect in rows["aspect"].unique():
        ours, expected = totals.xs(aspect, level="aspect"), paper_totals.loc[aspect, totals.columns]
        yield Claim(
            f"Table 3: total accuracy in {aspect} (NF / AF / AFL)",
            f"All three are within {MATCH_POINTS:g} points of the paper's.",
            format_values(expected),
            format_values(ours.iloc[0]),
            MATCH_POINTS - (ours - expected).abs().max(axis=1),
        )
    gains, paper_gains = _subtract_nf(totals), _subtract_nf(paper_totals)
    mean_gains = _reduce_cells(gains, "mean")
    yield Claim(
        "Autoencoding improves the accuracy",
        "The mean gain over NF, over both autoencoders and all aspects, is not negative.",
        f"{paper_gains.stack().mean():+.1f} points",
        _format_change(mean_gains),
        mean_gains,
    )
    yield Claim(
        "An autoencoder always beats NF",
        "No cell (an autoencoder in an aspect) is below NF.",
        f"{_count_true(paper_gains > 0)} cells",
        f"{_count_true(_select_primary(gains) > 0)} cells",
        _reduce_cells(gains, "min"),
    )
    advantages = _reduce_cells((totals["AFL"] - totals["AF"]).to_frame(), "median")
    yield Claim(
        "AFL is slightly better than AF",
        "The median over the aspects of AFL minus AF is not negative.",
        f"{(paper_totals['AFL'] - paper_totals['AF']).median():+.1f} points",
        _format_change(advantages),
        advantages,
    )
    gaps = _subtract_nf(_pivot_methods(rows.assign(gap=(rows["similar"] - rows["dissimilar"]).abs()), "gap"))
    paper_gaps, mean_gaps = (
        _subtract_nf((paper["similar"] - paper["dissimilar"]).abs().unstack()),
        _reduce_cells(gaps, "mean"),
    )
    yield Claim(
        "Autoencoders even out the accuracy on the two classes",
        "The gap between the classes' accuracies, averaged over the cells, is not larger than NF's.",
        f"the gap changes by {paper_gaps.stack().mean():+.1f}",
        f"the gap changes by {mean_gaps.iloc[0]:+.1f}",
        -mean_gaps,
    )
    spreads = _subtract_nf(_pivot_methods(rows, "spread"))
    yield Claim(
        "Embeddings are more compact",
        "Every cell has less variance per dimension than NF, as a sigmoid code must.",
        "by eye",
        f"less variance in {_count_true(_select_primary(spreads) < 0)} cells",
        -_reduce_cells(spreads, "max"),
        tolerance=0,
    )
    separations = _reduce_cells(_subtract_nf(_pivot_methods(rows, "separation")), "mean")
    yield Claim(
        "Embeddings separate the classes more clearly",
        "The share of variance between the classes, averaged over the cells, is not below NF's.",
        "by eye",
        f"that share changes by {_format_change(separations)}",
        separations,
        tolerance=0,
    )


def list_generalisation_claims(
    specifications: pd.DataFrame, codebook_sizes: pd.DataFrame, unlabelled: pd.DataFrame
) -> Iterator[Claim]:
    """Rovetta et al.'s further claims. Those about training lengths take the longest as the primary specification."""
    rises = codebook_sizes.groupby(["protocol", "aspect", "method"], sort=False).apply(
        measure_rise, "codebook_size", "total"
    )
    published_rises = rises["published"]
    yield Claim(
        "A larger codebook is more accurate",
        "On the training pairs, at least three in four curves rise.",
        "no figure",
        f"{_count_true(published_rises > 0)} curves rise",
        pd.Series([_find_lower_quartile(published_rises)], pd.Index(["training pairs"], name="test_data")),
        tolerance=0,
    )
    changes = (
        (unlabelled["without_labels"] - unlabelled["with_labels"]).groupby(unlabelled["training_steps"]).mean()[::-1]
    )
    yield Claim(
        "The embedding needs no labels",
        f"Drawing the autoencoders' pairs without labels costs at most {NEGLIGIBLE_POINTS:g} point on average.",
        "not tested",
        f"{changes.iloc[0]:+z.1f} points without them, after {changes.index[0]:,} steps",
        changes + NEGLIGIBLE_POINTS,
    )
    choices = [choice for choice in pair_sensitivity.CHOICES if choice not in ("training_steps", "test_data")]
    rows = specifications[(specifications[choices] == specifications[choices].iloc[0]).all(axis=1)]
    rows = rows[rows["method"].isin(AUTOENCODERS)]
    matched = rows.pivot_table("gain", "training_steps", "test_data").dropna()[::-1]
    seen, unseen = matched["training pairs"], matched["unseen speakers"]
    yield Claim(
        "The gain is independent of the speaker",
        "After equally many steps, the mean gain on unseen speakers is not negative, nor below half of that on the "
        "training pairs.",
        "not tested",
        f"{unseen.iloc[0]:+.1f} on unseen speakers and {seen.iloc[0]:+.1f} on training pairs" if len(seen) else "",
        unseen - seen.clip(lower=0) / 2,
    )
    ari = rows.dropna(subset="ari").groupby("training_steps")["ari"].max()[::-1]
    yield Claim(
        "Clustering by mu_id groups similar emotions",
        f"On unseen speakers, the better autoencoder's adjusted Rand index is at least {MIN_ARI:g}; chance is 0.",
        "by eye",
        f"adjusted Rand index {ari.iloc[0]:.1f}",
        ari - MIN_ARI,
        tolerance=0,
    )


def list_split_vq_claims(specifications: pd.DataFrame, sweep: pd.DataFrame) -> Iterator[Claim]:
    """Han et al.'s claims, from `sensitivity_split_vq.csv`. The primary specification's grid is `sweep`."""
    choices = list(codec_sensitivity.CHOICES)
    points = specifications[specifications["is_operating_point"]].set_index(choices)
    point, sweep = points.iloc[0], sweep[sweep["task"] == points["task"].iloc[0]].dropna(subset="ua")
    uncompressed, cells = sweep[sweep["codec"] == "none"].iloc[0], sweep[sweep["codec"] == "split_vq"]
    shape, reported = f"{point['subvectors']} x {point['codeword_bits']}", papers.HAN_RESULTS[["paper_ua", "paper_wa"]]
    errors = uncompressed[["ua", "wa"]].to_numpy(float) - reported.iloc[0].to_numpy()
    is_aibo = uncompressed["corpus"] == "aibo"
    yield Claim(
        "Uncompressed UA / WA on FAU Aibo",
        f"Both are within {MATCH_POINTS:g} points of the paper's. It needs that corpus.",
        format_values(reported.iloc[0]),
        format_values(uncompressed[["ua", "wa"]]) + ("" if is_aibo else " on another corpus"),
        pd.Series([MATCH_POINTS - np.abs(errors).max()], points.index[:1]) if is_aibo else None,
    )
    yield Claim(
        f"Split VQ at {shape} bits costs almost nothing",
        f"Neither UA nor WA falls by more than {NEGLIGIBLE_POINTS:g} point.",
        f"UA / WA {format_values(reported.diff().iloc[1], '+.1f')}",
        f"UA / WA {format_values(point[['ua', 'wa']], '+.1f')}",
        points[["ua", "wa"]].min(axis=1) + NEGLIGIBLE_POINTS,
    )
    yield Claim(
        "That loss is not statistically significant",
        "The 95% interval of the change in UA, over speakers and seeds, reaches zero.",
        "no test given",
        f"UA {metrics.format_score(point, 'ua', '+.1f')}",
        points["ua_high"].dropna(),
    )
    cells = cells.assign(ua=cells["ua"] - uncompressed["ua"], **dict(zip(choices, points.index[0], strict=True)))
    others = specifications[specifications["specification"] != specifications["specification"].iloc[0]]
    others = others[others.groupby("specification")["ua"].transform("size") > 1]
    grids = pd.concat([cells, others])[[*choices, "subvectors", "codeword_bits", "bits", "ua"]]
    for text, fixed, varied in (
        ("Longer codewords are more accurate", "subvectors", "codeword_bits"),
        ("More subvectors are more accurate", "codeword_bits", "subvectors"),
    ):
        rises = grids.groupby([*choices, fixed], sort=False).apply(measure_rise, varied, "ua").dropna()
        by_specification = rises.groupby(level=choices, sort=False)
        primary_rises = next((rows for _, rows in by_specification), rises)
        ours = f"{_count_true(primary_rises > 0)} lines rise"
        yield Claim(
            text, "At least three in four lines rise.", "every line", ours, by_specification.agg(_find_lower_quartile)
        )
    by_specification = grids.groupby(choices, sort=False)
    trends = by_specification.apply(lambda rows: rows[["bits", "ua"]].astype(float).corr("spearman").iat[0, 1]).fillna(
        0
    )
    yield Claim(
        "Accuracy falls as compression rises",
        f"The rank correlation of bits and UA over the cells is at least {MIN_RANK_CORRELATION:g}.",
        "by eye",
        f"rank correlation {trends.iloc[0]:.2f}",
        trends - MIN_RANK_CORRELATION,
        tolerance=0,
    )
    in_range = grids[(uncompressed["bits"] / grids["bits"]).between(*papers.HAN_GOOD_RATIOS)].groupby(
        choices, sort=False
    )["ua"]
    yield Claim(
        "Compression by 25 to 50 keeps accuracy acceptable",
        f"The cells in that range lose at most {MATCH_POINTS:g} points of UA on average.",
        "by eye",
        f"UA {in_range.mean().iloc[0]:+.1f} on average, {in_range.min().iloc[0]:+.1f} at worst"
        if in_range.ngroups
        else "",
        in_range.mean() + MATCH_POINTS,
    )
    n_better = ((cells["bits"] < point["bits"]) & (cells["ua"] >= point["ua"])).sum()
    yield Claim(
        f"{shape} is the best trade-off",
        "The paper states no criterion, and the best cell depends on the corpus.",
        "by eye",
        f"cells as accurate in fewer bits: {n_better}",
        None,
    )


def list_arithmetic_slips() -> pd.DataFrame:
    """Figures in Han et al. that do not follow from the paper's own numbers. They are not findings."""
    bits = 384 * 32
    rows = [
        ("Bits in 384 single-precision features", f"{papers.HAN_BITS:,}", f"{bits:,}"),
        ("Compression ratio at 32 x 9 bits", f"{papers.HAN_RATIO}", f"{bits / (32 * 9):.1f}"),
    ]
    return pd.DataFrame(rows, columns=["quantity", "paper", "correct"])


def measure_rise(line: pd.DataFrame, x: str, y: str) -> float:
    """The smaller of a line's change from its first point to its last, and that of its least-squares fit on rank."""
    if len(values := line.sort_values(x)[y].to_numpy(float)) < 2:
        return float("nan")
    return min(values[-1] - values[0], np.polyfit(np.linspace(0, 1, len(values)), values, 1)[0])


def _pivot_methods(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    """A row per specification and aspect, in order, and a column per method."""
    wide = rows.pivot(index=["specification", *pair_sensitivity.CHOICES, "aspect"], columns="method", values=column)
    return wide[["NF", *AUTOENCODERS]].droplevel("specification")


def _subtract_nf(wide: pd.DataFrame) -> pd.DataFrame:
    return wide[AUTOENCODERS].sub(wide["NF"], axis=0)


def _reduce_cells(cells: pd.DataFrame, statistic: str) -> pd.Series:
    return cells.stack().groupby(level=list(pair_sensitivity.CHOICES), sort=False).agg(statistic)


def _select_primary(cells: pd.DataFrame) -> pd.DataFrame:
    return next(rows for _, rows in cells.groupby(level=list(pair_sensitivity.CHOICES), sort=False))


def _find_lower_quartile(values: pd.Series) -> float:
    """The largest value that at least three in four reach."""
    return float(values.sort_values().iloc[len(values) // 4])


def _format_change(changes: pd.Series) -> str:
    """The primary specification's change and, if it has several training lengths, the mean that the verdict reads."""
    first, mean = changes.iloc[0], average_primary_margins(changes)
    return f"{first:+.1f} points" + ("" if mean == first else f" ({mean:+.1f} over all training lengths)")


def _count_true(checks: pd.DataFrame | pd.Series) -> str:
    return f"{int(checks.to_numpy().sum())} of {checks.size}"
