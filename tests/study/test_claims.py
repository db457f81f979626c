"""Each claim's rule, on hand-made tables."""

from itertools import combinations, product

import pandas as pd
import pytest

from emolib.study.experiments import claims, codec_sensitivity, headline, pair_sensitivity, papers, verdicts


def collect_verdicts(claim_list):
    return verdicts.tabulate_claims({"paper": claim_list}).set_index("claim")


@pytest.mark.parametrize(
    ("margins", "expected"),
    [
        ([0, 1, 1, 1, 1, -1], ("reproduced", 500 / 6)),
        ([-2, -1, -1, -1, -1, 1], ("not reproduced", 100 / 6)),
        ([-0.5, -1, -1, -4, -4, -4], ("depends on loss", 0)),  # the primary choices miss within the tolerance
        ([-0.5, 1, 1, 1, 1, 1], ("reproduced", 500 / 6)),
        ([1, 1, 1, -1, -1, -2], ("depends on loss", 50)),
        ([-2, 1, 2, 1, 1, 1], ("reproduced", 500 / 6)),  # the primary choices hold on average over the lengths
        ([-9, 1, 1, 1, 1, 9], ("depends on training steps", 500 / 6)),  # they do not
        ([1, 1, 1, 1, -0.9, -0.9], ("reproduced", 400 / 6)),  # the exceptions are within the tolerance
        ([2, -2, -2, 2, -2, -90], ("depends on training steps", 200 / 6)),
    ],
)
def test_verdict_and_support(margins, expected):
    index = pd.MultiIndex.from_product([["sum", "mean"], [3, 2, 1]], names=["loss", "training_steps"])
    assert verdicts.decide_verdict(pd.Series(margins, index)) == (expected[0], pytest.approx(expected[1]))


def test_the_named_choice_decides_whether_a_claim_fails_and_not_by_how_much():
    index = pd.MultiIndex.from_product([["min-max", "standard"], ["a", "b", "c"]], names=["scaling", "weights"])
    margins = pd.Series([2, 2, -0.5, -2, -2, -40], index)
    assert verdicts.measure_choice_effects(margins).index[0] == "weights"
    assert verdicts.decide_verdict(margins)[0] == "depends on scaling"


def test_a_level_that_only_the_primary_choices_have_is_compared_with_those():
    half_factorial = {"aaa": 8, "abb": 0, "bab": 0, "bba": 0}  # an interaction, which no additive model fits
    rows = {(*levels, steps): value + steps for levels, value in half_factorial.items() for steps in (1, 2)}
    values = pd.Series(rows | {(*"aaa", 3): 8}).rename_axis(["x", "y", "z", "steps"])
    assert verdicts.measure_choice_effects(values).to_dict() == pytest.approx({"x": 4, "y": 4, "z": 4, "steps": 2})


def test_a_claim_without_margins_is_not_testable():
    assert verdicts.decide_verdict(None)[0] == "not testable"
    assert verdicts.decide_verdict(pd.Series([float("nan")]))[0] == "not testable"  # a trend over one point


@pytest.mark.parametrize(
    ("values", "rises"), [([1, 2, 3], True), ([3, 1, 2, 2.5, 2.9], False), ([1, 9, 5, 1, 1.1], False)]
)
def test_a_line_rises_only_if_its_end_and_its_trend_do(values, rises):
    assert (claims.measure_rise(pd.DataFrame({"x": range(len(values)), "y": values})[::-1], "x", "y") > 0) == rises


def test_variants_are_the_primary_choices_the_other_pairs_and_a_half_factorial():
    frame = pd.DataFrame(pair_sensitivity.list_variants(9))
    assert frame.iloc[0].tolist() == ["sum", "Keras", "linear", "per aspect", "ours"]
    assert frame.iloc[1].tolist() == ["sum", "Keras", "linear", "one set", "ours"]
    factorial = frame[frame["pairs"] == "per aspect"].drop(columns="pairs")
    assert all(factorial.value_counts(list(names)).tolist() == [1] * 8 for names in combinations(factorial, 3))


def create_pair_rows(specification, steps, test_data="training pairs", **columns):
    """The paper's Table 3 as one specification's rows."""
    rows = papers.ROVETTA_TABLE_3.assign(specification=specification, training_steps=steps, test_data=test_data)
    rows = rows.assign(**pair_sensitivity.list_variants(1)[0], spread=[1, 0.1, 0.1] * 3, separation=[1, 2, 2] * 3)
    return rows.assign(**columns)


def test_the_papers_own_table_reproduces_its_claims():
    table = collect_verdicts(claims.list_table_3_claims(create_pair_rows(1, 100)))
    assert len(table) == 9 and set(table["verdict"]) == {"reproduced"}
    assert (table["paper"] == table["ours"])[:7].all()
    assert table["ours"]["Autoencoding improves the accuracy"] == "+4.8 points"


def test_a_contrary_table_fails_each_claim_and_a_mixture_names_the_choice():
    contrary = {
        "total": [80, 55, 50] * 3,
        "similar": [60, 90, 90] * 3,
        "dissimilar": 60,
        "spread": [1, 2, 0] * 3,
        "separation": [2, 1, 1] * 3,
    }
    rows = create_pair_rows(1, 100, **contrary)
    assert set(collect_verdicts(claims.list_table_3_claims(rows))["verdict"]) == {"not reproduced"}
    mixed = collect_verdicts(claims.list_table_3_claims(pd.concat([rows, create_pair_rows(2, 10)])))
    assert set(mixed["verdict"]) == {"depends on training steps"} and set(mixed["support"]) == {50}


@pytest.mark.parametrize(
    ("totals", "unlabelled_total", "unseen_gain", "ari", "expected"),
    [([60, 61], 61, 2.0, 5.0, "reproduced"), ([61, 60], 57, 0.9, 4.9, "not reproduced")],
)
def test_generalisation_claims(totals, unlabelled_total, unseen_gain, ari, expected):
    rows = pd.concat(
        [create_pair_rows(1, 100, gain=4.0), create_pair_rows(2, 100, "unseen speakers", gain=unseen_gain, ari=ari)]
    )
    sizes = pd.DataFrame(
        {"protocol": "published", "aspect": "arousal", "method": "NF", "codebook_size": [10, 20], "total": totals}
    )
    unlabelled = pd.DataFrame({"training_steps": [100], "with_labels": 62, "without_labels": unlabelled_total})
    table = collect_verdicts(claims.list_generalisation_claims(rows, sizes, unlabelled))
    assert table["verdict"].tolist() == [expected] * 4


def create_codec_tables(compute_change, corpus):
    cells = pd.DataFrame(product([16, 32, 64], [5, 9]), columns=["subvectors", "codeword_bits"])
    cells = cells.assign(bits=cells.prod(axis=1), task="negative", corpus=corpus, codec="split_vq")
    change = cells["bits"].map(compute_change)
    rows = cells.assign(
        ua=change, wa=change, ua_low=change - 1, ua_high=change + 1, is_operating_point=cells["bits"] == 288
    )
    uncompressed = {"codec": ["none"], "bits": 12_288, "ua": 67.0, "wa": 69.0, "task": "negative", "corpus": corpus}
    sweep = pd.concat([pd.DataFrame(uncompressed), cells.assign(ua=67 + change)])
    return rows.assign(specification=1, **dict.fromkeys(codec_sensitivity.CHOICES, "primary")), sweep


def test_split_vq_claims():
    table = collect_verdicts(claims.list_split_vq_claims(*create_codec_tables(lambda bits: -144 / bits, "aibo")))
    assert table["verdict"].tolist() == ["reproduced"] * 7 + ["not testable"]
    assert table["ours"]["Split VQ at 32 x 9 bits costs almost nothing"] == "UA / WA -0.5 / -0.5"
    table = collect_verdicts(claims.list_split_vq_claims(*create_codec_tables(lambda bits: -bits / 50, "crema-d")))
    assert table["verdict"].tolist() == ["not testable", *["not reproduced"] * 6, "not testable"]
    assert table["ours"]["Longer codewords are more accurate"] == "0 of 3 lines rise"


def test_matching_bits_must_hold_on_every_task_and_at_every_larger_budget():
    differences = pd.DataFrame({"bits": [8, 8, 16, 16, 32, 32, 64, 64], "ua": [1, 1, 1, -1, 0, 1, 1, 1]})
    assert headline.find_matching_bits(differences) == 32
    assert headline.find_matching_bits(differences[:4]) is None
