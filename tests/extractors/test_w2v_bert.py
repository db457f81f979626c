"""The w2v-BERT front end, against transformers."""

import runpy
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import constants

from emolib.errors import EmolibError
from emolib.extractors import registry, w2v_bert, w2v_bert_weights

SCRIPT = runpy.run_path(str(Path(__file__).with_name("create_w2v_bert_reference.py")))
SIGNAL, REFERENCE = SCRIPT["create_signal"](), dict(np.load(SCRIPT["REFERENCE_PATH"]))


def test_input_frames_match_transformers():
    actual = w2v_bert.compute_input_frames(SIGNAL)[:: SCRIPT["FRAME_STEP"]]
    np.testing.assert_allclose(actual, REFERENCE["input_frames"], atol=1e-4)


def test_int8_features_match_transformers_after_another_clip():
    features = registry.load_extractor("w2v-bert").extract([SIGNAL[:3200], SIGNAL])[1, :: SCRIPT["UNIT_STEP"]]
    errors = np.linalg.norm(features - REFERENCE["means"], axis=1) / np.linalg.norm(features)
    assert errors[4] < 0.06 and errors.argmin() == 4


def test_concurrent_workers_get_the_states_of_the_main_thread():
    clips = [SIGNAL[:3200], SIGNAL, SIGNAL[:8000], SIGNAL[4000:]]
    with ThreadPoolExecutor(3) as pool:
        for clip, states in zip(clips, pool.map(w2v_bert.compute_states, clips), strict=True):
            np.testing.assert_array_equal(states, w2v_bert.compute_states(clip))


def test_openvino_is_imported_without_telemetry():
    code = "from emolib.extractors import w2v_bert_graph as g; g.import_openvino().Core(); print(*g.sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "openvino" in modules
    assert not [name for name in modules if "telemetry" in name or name.startswith("openvino.tools.ovc")]


def test_missing_or_other_checkpoint_is_refused_and_nothing_is_cached(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("EMOLIB_W2V_BERT", str(tmp_path))
    with pytest.raises(EmolibError, match=r"cannot read .*model\.safetensors"):
        w2v_bert_weights.load_tensors()
    (tmp_path / "model.safetensors").write_bytes(bytes(100_000))
    with pytest.raises(EmolibError, match="SHA-256 mismatch"):
        w2v_bert_weights.load_tensors()
    assert not list(w2v_bert_weights.get_weights_path().parent.iterdir())


def test_truncated_cache_is_replaced(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path))
    monkeypatch.setattr(w2v_bert_weights, "read_checkpoint", lambda: [("a.linear_q.weight", np.float32([[-2, 0.5]]))])
    w2v_bert_weights.load_tensors()
    content = (path := w2v_bert_weights.get_weights_path()).read_bytes()
    path.write_bytes(content[:-1])
    assert w2v_bert_weights.load_tensors()["a.linear_q.weight"].tolist() == [[-127, 32]]
    assert path.read_bytes() == content
