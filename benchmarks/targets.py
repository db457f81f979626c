"""Make's targets, in a copy of the project with no finished stage: `python -m benchmarks.targets [SKIPPED_TEXT...]`.

The targets that read audio are timed last, and only after `make data`.
"""

import os
import shutil
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil

from benchmarks.common import is_skipped
from emolib.study.build import verify
from emolib.utils import export

TABLE_PATH = Path("results/tables/benchmarks_make.csv")
EDITED = "after an edit to the plots' style"
ALONE = "alone in a fresh clone"
RUNS = [
    ("make help", ""),
    *((f"make notebook N={path.name[:2]}", ALONE) for path in sorted(Path("notebooks").glob("[0-9][0-9]_*.ipynb"))),
    ("make all", "in a fresh clone, from the shipped checkpoints"),
    ("make all", "again"),
    ("make all", EDITED),
    ("make notebook N=03 SET=codebook_size=50", ""),
    ("make notebook N=04 SET=svm_c=0.1", ""),
    ("make docs", ""),
    ("make verify", "from scratch"),
    ("make quick", "the first time"),
    ("make quick", "again"),
]
AUDIO = Path("data/audio")
WITH_AUDIO = [
    ("make data", "with all audio present"),
    ("make tables", "with no cached features"),
    ("make model", "after make tables"),
]


def measure_command(command: str, when: str, directory: Path) -> dict[str, str | float]:
    """Seconds, and the most memory that all its processes held at once."""
    start_time, peak = time.perf_counter(), 0
    with psutil.Popen(command.split(), cwd=directory) as child:
        while child.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(process.memory_info().rss for process in child.children(recursive=True)))
            time.sleep(min(1, 0.01 + (time.perf_counter() - start_time) / 100))
    if child.returncode:
        raise RuntimeError(f"{command} failed")
    seconds = round(time.perf_counter() - start_time, 1)
    print(command, when, seconds, "s", flush=True)
    return {"command": command, "when": when, "seconds": seconds, "peak_mb": round(peak / 2**20)}


def main() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        os.environ["EMOLIB_CACHE"] = str(directory / "features")
        for part in ("emolib", "notebooks", "data", "docs", "results"):
            ignored = shutil.ignore_patterns("audio" if part == "data" else "__pycache__")
            shutil.copytree(part, directory / part, ignore=ignored)
        for part in ("Makefile", "study.toml", "README.md"):
            shutil.copy(part, directory)
        (directory / "local.mk").write_text(f"INSTALLED = {sys.executable}\n")
        for command, when in [run for run in RUNS if not is_skipped(" ".join(run))]:
            if when == EDITED:
                with (directory / "emolib/plotting/style.py").open("a") as file:
                    file.write("EDITED = True\n")
            rows.append(measure_command(command, when, directory))
            export.save_frame(pd.DataFrame(rows), TABLE_PATH)
            if when == ALONE:
                for path in (directory / "build", *directory.rglob("__pycache__")):  # Numba's cache too
                    shutil.rmtree(path)
        outcomes = pd.Series(
            outcome for outcome, _ in verify.compare_results(Path("results"), directory / "results").values()
        )
        print("tables against the committed ones:", outcomes.value_counts().to_dict())
        if AUDIO.is_dir():
            (directory / AUDIO).symlink_to(AUDIO.resolve())
            rows += [measure_command(*run, directory) for run in WITH_AUDIO if not is_skipped(" ".join(run))]
            export.save_frame(pd.DataFrame(rows), TABLE_PATH)


if __name__ == "__main__":
    main()
