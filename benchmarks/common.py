"""What the benchmarks share."""

import multiprocessing
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from emolib import config
from emolib.audio import decoding
from emolib.errors import EmolibError

ROUND_COUNT = 3

type Contender = Callable[[], tuple[float, float]]  # returns its time and its quality


@dataclass(frozen=True)
class Case:
    name: str
    size: str
    unit: str
    quality: str
    ours: Contender
    best: tuple[str, Contender] | None = None
    plain: tuple[str, Contender] | None = None


def measure_time[T](work: Callable[[], T]) -> tuple[float, T]:
    start_time = time.perf_counter()
    result = work()
    return time.perf_counter() - start_time, result


def get_peak_megabytes(usage: resource.struct_rusage) -> float:
    return usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10)


def _measure_contender(contender: Contender) -> tuple[float, float, float]:
    return *contender(), get_peak_megabytes(resource.getrusage(resource.RUSAGE_SELF))


def run_in_new_process(contender: Contender) -> tuple[float, float, float]:
    """A contender's time, quality and peak memory, in a fresh process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measure_contender, contender).result()


def run_rounds(contenders: list[Contender]) -> list[np.ndarray]:
    """Each contender's (rounds, 3) results. They alternate, so that a period of load on the machine favours none."""
    rounds = [[run_in_new_process(contender) for contender in contenders] for _ in range(ROUND_COUNT)]
    return list(np.swapaxes(rounds, 0, 1))


def list_recordings(parameter: str = "crema_audio") -> list[Path]:
    if not (paths := decoding.find_audio_files(config.load_parameters()[parameter])):
        raise EmolibError("this benchmark needs the audio; run `make data`")
    return paths


def is_skipped(description: str) -> bool:
    """Whether the command line names text that `description` contains."""
    return any(text in description for text in sys.argv[1:])
