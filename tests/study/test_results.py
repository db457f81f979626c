"""The committed results, their verification, and the docs that quote them."""

import json
import shutil

import pandas as pd
import pytest
from conftest import ROOT

from emolib import config
from emolib.errors import EmolibError
from emolib.study.build import doc_tables, shipped, verify
from emolib.study.build.stages import Study
from emolib.study.profile import Profile


def test_readme_and_docs_match_tables():
    assert "<!-- quote results/tables/headline_comparison.csv" in (ROOT / "README.md").read_text()
    assert not list(doc_tables.render_stale_pages(ROOT)), "run `make docs`"


def test_changed_table_makes_readme_stale(tmp_path):
    shutil.copy(ROOT / "README.md", tmp_path)
    shutil.copytree(ROOT / "results", tmp_path / "results", ignore=shutil.ignore_patterns("site", "figures", "*.ipynb"))
    table = tmp_path / "results/tables/headline_comparison.csv"
    table.write_text(table.read_text().replace(".", ".9", 1))
    assert list(doc_tables.render_stale_pages(tmp_path)) == [tmp_path / "README.md"]


def test_committed_results_match_committed_parameters():
    recorded = json.loads((ROOT / "results/provenance.json").read_text())["parameters"]
    assert recorded | {"scheduler": ""} == config.load_parameters()


def test_committed_verdicts_equal_those_of_the_second_seed():
    first, second = (pd.read_csv(ROOT / "results" / name / "claims.csv") for name in ("tables", "seed-2000"))
    columns = ["claim", "rule", "specifications", "verdict"]
    pd.testing.assert_frame_equal(first[columns], second[columns])


def test_shipped_checkpoints_match_code_and_parameters_and_fit_in_25_mb():
    assert shipped.list_problems(Study(Profile())) == [], "run `make all`, and commit data/checkpoints"


@pytest.mark.parametrize(
    ("cpu", "table", "row", "expected"),
    [
        ("same", "bitrate", "none,9,288,70.00,not", verify.IDENTICAL),
        ("same", "bitrate", "none,9,288,70.01,not", verify.DIFFERS),
        ("same", "claims", "none,9,288,70.00,partly", verify.DIFFERS),
        ("other", "bitrate", "none,9,287,72.00,not", verify.CLOSE),
        ("other", "transfer", "none,9,288,72.00,not", verify.DIFFERS),
        ("other", "bitrate", "none,9,288,76.00,not", verify.DIFFERS),
        ("other", "bitrate", "none,8,288,70.00,not", verify.DIFFERS),
        ("other", "bitrate", "none,9,288,,not", verify.DIFFERS),
        ("other", "claims", "none,9,288,70.00,partly", verify.DIFFERS),
        ("other", "kernel_accuracy", "none,9,288,72.00,not", verify.CLOSE),
        ("other", "claims", "none,9,288,70.00,reproduced", verify.DIFFERS),
        ("other", "bitrate", None, verify.DIFFERS),
    ],
)
def test_verification_applies_tolerances(tmp_path, cpu, table, row, expected):
    for directory, machine, line in ((tmp_path / "old", "same", "none,9,288,70.00,not"), (tmp_path / "new", cpu, row)):
        (directory / "tables").mkdir(parents=True)
        (directory / "provenance.json").write_text(json.dumps({"machine": machine}))
        if line:
            (directory / f"tables/{table}.csv").write_text(f"codec,codeword_bits,bits,ua,verdict\n{line}\n")
    assert verify.compare_results(tmp_path / "old", tmp_path / "new")[f"{table}.csv"][0] == expected


def test_overrides_are_typed():
    parameters = config.load_parameters(
        overrides=config.parse_overrides(["learning_rate=1e-3", "budgets=[8,16]", "corpus=a/b"])
    )
    assert (parameters["learning_rate"], parameters["budgets"], parameters["corpus"]) == (0.001, [8, 16], "a/b")
    for assignment in ("epochs=1.5", "epochs=0", "epochs=true", "budgets=[]", "budgets=8", "epochs"):
        with pytest.raises(EmolibError):
            config.load_parameters(overrides=config.parse_overrides([assignment]))
