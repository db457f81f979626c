"""w2v-BERT's first layers on CREMA-D clips, from samples to time-averaged states, on all cores."""

from functools import partial

import numpy as np

from benchmarks.common import Case, measure_time
from benchmarks.whisper import read_clips
from emolib.audio.decoding import SAMPLE_RATE
from emolib.extractors import registry
from emolib.extractors.w2v_bert_weights import LAYER_COUNT, REPOSITORY, REVISION
from emolib.utils.parallel import Executor


def time_emolib(count: int) -> tuple[float, float]:
    extractor, clips = registry.load_extractor("w2v-bert"), read_clips(count)
    calls = [{"clips": [clip]} for clip in clips]
    list(Executor().imap(extractor.extract, calls[:2]))
    seconds, means = measure_time(lambda: list(Executor().imap(extractor.extract, calls)))
    return seconds, np.abs(means).mean()


def time_transformers(count: int, is_serial: bool) -> tuple[float, float]:
    """The same layers in float32: one clip at a time on PyTorch's threads, or else a clip per thread."""
    import torch
    from transformers import AutoFeatureExtractor, Wav2Vec2BertModel

    model = Wav2Vec2BertModel.from_pretrained(REPOSITORY, revision=REVISION, num_hidden_layers=LAYER_COUNT).eval()
    extractor, clips = AutoFeatureExtractor.from_pretrained(REPOSITORY, revision=REVISION), read_clips(count)
    if not is_serial:
        torch.set_num_threads(1)

    @torch.inference_mode()
    def compute_mean(clip: np.ndarray) -> np.ndarray:
        inputs = extractor(clip, sampling_rate=SAMPLE_RATE, return_tensors="pt")
        return model(**inputs).last_hidden_state[0, inputs["attention_mask"][0] > 0].mean(0).numpy()

    compute_mean(clips[0])
    calls = [{"clip": clip} for clip in clips]
    seconds, means = measure_time(lambda: list(Executor(serial=is_serial).imap(compute_mean, calls)))
    return seconds, np.abs(means).mean()


CASES = [
    Case(
        "w2v-bert",
        "24 clips",
        "s",
        "mean absolute state",
        partial(time_emolib, 24),
        ("transformers, a clip per thread", partial(time_transformers, 24, False)),
        ("transformers, one clip at a time", partial(time_transformers, 24, True)),
    )
]
