"""The first conformer layers of w2v-BERT 2.0 (Seamless Communication, 2023), with int8 products."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, cached_property
from queue import LifoQueue
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from emolib.audio.decoding import SAMPLE_RATE
from emolib.extractors import w2v_bert_graph, w2v_bert_weights
from emolib.extractors.base import Extractor
from emolib.extractors.w2v_bert_weights import LAYER_COUNT, REPOSITORY, REVISION, Tensors

MEL_COUNT, FRAME_LENGTH, HOP_LENGTH, FFT_LENGTH = 80, 400, 160, 512
MAX_LEFT_DISTANCE, MAX_RIGHT_DISTANCE = 64, 8  # of the relative position embedding, in frames
MAX_REQUESTS = 4  # concurrent ones; each holds a repacked copy of the weights

_initialization_lock = threading.Lock()


class W2vBertExtractor(Extractor):
    """The time-averaged output of one layer, rounded so that tables of it stay small."""

    STEP = 1 / 128

    name, title = "w2v-bert", "w2v-BERT"
    version = f"{REPOSITORY}@{REVISION} layer {LAYER_COUNT} int8/1"
    max_seconds = 30
    needs_conditioning = True

    @cached_property
    def feature_names(self) -> list[str]:
        return [f"layer{LAYER_COUNT}_{unit}" for unit in range(w2v_bert_graph.WIDTH)]

    def extract(self, clips: Sequence[np.ndarray]) -> np.ndarray:
        means = np.stack([compute_states(clip).mean(axis=0) for clip in clips])
        return np.round(means / self.STEP) * self.STEP + 0.0  # adding zero turns -0.0 into 0.0


def compute_states(samples: np.ndarray) -> np.ndarray:
    """(frames, width): the last layer's output every 20 ms, for `samples` of 35 ms to 30 s."""
    frames = compute_input_frames(samples)
    positions = np.arange(len(frames), dtype=np.int32)
    distances = np.clip(positions - positions[:, None], -MAX_LEFT_DISTANCE, MAX_RIGHT_DISTANCE) + MAX_LEFT_DISTANCE
    indices = distances + positions[:, None] * (MAX_LEFT_DISTANCE + MAX_RIGHT_DISTANCE + 1)
    with _acquire_request() as request:
        return request.infer([frames, indices])[0]


def compute_input_frames(samples: np.ndarray) -> np.ndarray:
    """(frames, 160): Kaldi log-mel energies, standardised per band over the clip, with adjacent frames stacked.

    An odd last frame is dropped; `transformers` pads it and masks it out.
    """
    frames = sliding_window_view(samples.astype(np.float64) * 32768, FRAME_LENGTH)[::HOP_LENGTH]
    frames = frames - frames.mean(axis=1, keepdims=True)
    frames[:, 1:] -= 0.97 * frames[:, :-1]  # pre-emphasis; the window is zero at index 0
    spectra = np.fft.rfft(frames * np.hanning(FRAME_LENGTH) ** 0.85, FFT_LENGTH)
    # einsum avoids BLAS, whose idle threads would spin on the cores that OpenVINO is about to use.
    energies = np.einsum("tf,mf->tm", spectra.real**2 + spectra.imag**2, _create_mel_filters())
    log_energies = np.log(np.maximum(energies, np.finfo(np.float32).eps))
    standardized = (log_energies - log_energies.mean(axis=0)) / np.sqrt(log_energies.var(axis=0, ddof=1) + 1e-7)
    return standardized[: len(standardized) // 2 * 2].reshape(-1, 2 * MEL_COUNT).astype(np.float32)


@cache
def _create_mel_filters() -> np.ndarray:
    """(80, 257) filters of unit height from 20 Hz to the Nyquist frequency, triangular on Kaldi's mel scale."""
    bins = np.log1p(np.fft.rfftfreq(FFT_LENGTH, 1 / SAMPLE_RATE) / 700)
    edges = np.linspace(np.log1p(20 / 700), bins[-1], MEL_COUNT + 2)
    return np.stack([np.interp(bins, edges[index : index + 3], [0, 1, 0]) for index in range(MEL_COUNT)])


@contextmanager
def _acquire_request() -> Iterator[Any]:
    """An idle inference request. The main thread's uses all cores; worker threads' divide the cores among them."""
    core_count = os.process_cpu_count() or 1
    pool_size = 1 if threading.current_thread() is threading.main_thread() else min(core_count, MAX_REQUESTS)
    with _initialization_lock:
        tensors, pool = _load_tensors(), _get_request_pool(pool_size)
        w2v_bert_graph.import_openvino()  # it edits `sys.modules`, so two threads must not run it at once
    request = pool.get()
    try:
        request = request or w2v_bert_graph.create_request(tensors, core_count // pool_size)
        yield request
    finally:
        pool.put(request)


@cache
def _load_tensors() -> Tensors:
    """Cached, because every request shares their memory."""
    return w2v_bert_weights.load_tensors()


@cache
def _get_request_pool(size: int) -> LifoQueue[Any]:
    """None stands for a request that has not been needed yet."""
    pool = LifoQueue[Any]()
    for _ in range(size):
        pool.put(None)
    return pool
