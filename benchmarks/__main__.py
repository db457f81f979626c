"""emolib beside the usual libraries, at their best and used plainly. Each contender runs alone, in a fresh process."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import autoencoders, codebooks, extraction, server, w2v_bert, whisper
from benchmarks.common import Case, run_rounds
from emolib.app.cli import run_with_error_handling
from emolib.utils import export

TABLES = Path("results/tables")
CASES = [case for module in (autoencoders, codebooks, extraction, whisper, w2v_bert, server) for case in module.CASES]


def format_row(case: Case, ours: np.ndarray, baseline: np.ndarray, peer: str) -> dict:
    """From each side's (rounds, 3) results. `ratio` is the median over the rounds, and the rest is of the fastest."""
    ratios = baseline[:, 0] / ours[:, 0]
    row = {"name": case.name, "size": case.size, "unit": case.unit, "peer": peer, "quality": case.quality}
    row |= {"ratio": f"{np.median(ratios):.2f}", "range": f"{ratios.min():.2f} to {ratios.max():.2f}"}
    for side, results in {"ours": ours, "baseline": baseline}.items():
        seconds, quality, memory = results[results[:, 0].argmin()]
        row |= {side: f"{seconds:.4g}", f"{side}_quality": f"{quality:.4g}", f"{side}_peak_mb": round(memory)}
    return row


def main() -> None:
    """Rows that are not measured again stay as they are."""
    for case in [case for case in CASES if {case.name, case.size} & set(sys.argv[1:]) or not sys.argv[1:]]:
        candidates = {"benchmarks": case.best, "benchmarks_plain": case.plain}
        peers = {table: peer for table, peer in candidates.items() if peer}
        ours, *baselines = run_rounds([case.ours, *(contender for _, contender in peers.values())])
        for (table, (peer, _)), result in zip(peers.items(), baselines, strict=True):
            path, row = TABLES / f"{table}.csv", format_row(case, ours, result, peer)
            print(table, *row.values(), sep="  ", flush=True)
            stored = pd.read_csv(path, dtype=str).to_dict("records") if path.is_file() else []
            rows = {(entry["name"], entry["size"]): entry for entry in (*stored, row)}
            export.save_frame(pd.DataFrame(rows[key] for c in CASES if (key := (c.name, c.size)) in rows), path)


if __name__ == "__main__":
    sys.exit(run_with_error_handling(main))
