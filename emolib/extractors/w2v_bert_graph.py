"""w2v-BERT 2.0's conformer layers as an OpenVINO graph. This is the only module that imports OpenVINO."""

import sys
from collections.abc import Iterator, Sequence
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np

from emolib.extractors.w2v_bert_weights import LAYER_COUNT, Tensors

INPUT_WIDTH, WIDTH, HEAD_COUNT, HEAD_WIDTH = 160, 1024, 16, 64
# Activations get 7 bits: without VNNI, x86 sums pairs of uint8 x int8 products in int16, which 8 bits would saturate.
ACTIVATION_LIMIT = 127

type Node = Any  # an `openvino.Node`; the package is imported on first use


def create_request(tensors: Tensors, thread_count: int) -> Any:
    """An inference request on `thread_count` threads. Its constants share the memory of `tensors`."""
    # The default precision is bfloat16 or float16 on some processors.
    options = {"INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": False, "INFERENCE_NUM_THREADS": thread_count}
    model = _GraphBuilder(tensors).build_model()
    return import_openvino().Core().compile_model(model, "CPU", options).create_infer_request()


@cache
def import_openvino() -> ModuleType:
    """Import OpenVINO's runtime without its model converter, whose import sends a telemetry event."""
    converter = "openvino.tools.ovc"
    is_blocked = sys.modules.setdefault(converter, None) is None  # type: ignore[arg-type]
    try:
        import openvino
        import openvino.opset13
    finally:
        if is_blocked:
            del sys.modules[converter]
    return openvino


class _GraphBuilder:
    """Builds the OpenVINO graph for one clip. Activations are (frames, channels) unless a comment gives the shape."""

    def __init__(self, tensors: Tensors) -> None:
        self.tensors, self.ops = tensors, import_openvino().opset13

    def build_model(self) -> Any:
        """Inputs: the input frames, and (frames, frames) indices into the flattened (frames, distances) scores."""
        frames, indices = self.ops.parameter([-1, INPUT_WIDTH], np.float32), self.ops.parameter([-1, -1], np.int32)
        x = self._normalize(frames, "feature_projection.layer_norm")
        x = self._project(x, "feature_projection.projection")
        for index in range(LAYER_COUNT):
            layer = f"encoder.layers.{index}"
            x = x + self._feed_forward(x, f"{layer}.ffn1")
            x = x + self._attend(x, f"{layer}.self_attn", indices)
            x = x + self._convolve(x, f"{layer}.conv_module")
            x = x + self._feed_forward(x, f"{layer}.ffn2")
            x = self._normalize(x, f"{layer}.final_layer_norm")
        return import_openvino().Model([x], [frames, indices])

    def _feed_forward(self, x: Node, name: str) -> Node:
        hidden = self.ops.swish(self._project(self._normalize(x, f"{name}_layer_norm"), f"{name}.intermediate_dense"))
        return self._project(hidden, f"{name}.output_dense") * self._make_constant(0.5)

    def _attend(self, x: Node, name: str, indices: Node) -> Node:
        ops = self.ops
        x = self._normalize(x, f"{name}_layer_norm")
        projections = self._project_each(x, [f"{name}.linear_{part}" for part in "qkv"])
        # (heads, frames, head width)
        q, k, v = (ops.transpose(ops.reshape(p, [-1, HEAD_COUNT, HEAD_WIDTH], False), [1, 0, 2]) for p in projections)
        q = q * self._make_constant(HEAD_WIDTH**-0.5)
        by_distance = ops.matmul(q, self._get_constant(f"{name}.distance_embedding.weight"), False, True)
        position_scores = ops.gather(ops.reshape(by_distance, [HEAD_COUNT, -1], False), indices, 1)
        mixed = ops.matmul(ops.softmax(ops.matmul(q, k, False, True) + position_scores, 2), v, False, False)
        return self._project(ops.reshape(ops.transpose(mixed, [1, 0, 2]), [-1, WIDTH], False), f"{name}.linear_out")

    def _convolve(self, x: Node, name: str) -> Node:
        ops = self.ops
        halves = ops.split(self._project(self._normalize(x, f"{name}.layer_norm"), f"{name}.pointwise_conv1"), 1, 2)
        gated = self._convert_to_image(ops.multiply(halves.output(0), ops.sigmoid(halves.output(1))), WIDTH)
        kernel = self._get_constant(f"{name}.depthwise_conv.weight", (WIDTH, 1, 1, 1, -1))
        causal_padding = [0, kernel.shape[4] - 1]
        x = self._convert_from_image(
            ops.group_convolution(gated, kernel, [1, 1], causal_padding, [0, 0], [1, 1]), WIDTH
        )
        return self._project(ops.swish(self._normalize(x, f"{name}.depthwise_layer_norm")), f"{name}.pointwise_conv2")

    def _normalize(self, x: Node, name: str) -> Node:
        standardized = self.ops.mvn(x, [1], True, 1e-5, "inside_sqrt")
        return standardized * self._get_constant(f"{name}.weight") + self._get_constant(f"{name}.bias")

    def _project(self, x: Node, name: str) -> Node:
        return next(self._project_each(x, [name]))

    def _project_each(self, x: Node, names: Sequence[str]) -> Iterator[Node]:
        """The dense layers `names` applied to `x`. For int8 weights, each frame is quantised to uint8 over its range.

        The int8 product is a 1x1 convolution, which OpenVINO runs 1.6 times as fast as its int8 MatMul on AVX2.
        """
        ops, first_weight = self.ops, self.tensors[f"{names[0]}.weight"]
        is_quantized, input_width = first_weight.dtype == np.int8, first_weight.shape[1]
        if is_quantized:
            minimum = ops.reduce_min(x, [1], True)
            extent = ops.reduce_max(x, [1], True) - minimum + self._make_constant(1e-12)
            step = extent * self._make_constant(1 / ACTIVATION_LIMIT)
            limits = map(self._make_constant, (0, 255, 0, 255))
            codes = ops.fake_quantize(self._convert_to_image((x - minimum) / step, input_width), *limits, 256)
        for name in names:
            if is_quantized:
                weight = ops.convert(self._get_constant(f"{name}.weight", (-1, input_width, 1, 1)), np.float32)
                weight = weight * self._get_constant(f"{name}.scale", (-1, 1, 1, 1))
                product = ops.convolution(codes, weight, [1, 1], [0, 0], [0, 0], [1, 1])
                y = self._convert_from_image(product, len(self.tensors[f"{name}.weight"])) * step
                y = y + minimum * self._get_constant(f"{name}.row_sum")
            else:
                y = ops.matmul(x, self._get_constant(f"{name}.weight", (-1, input_width)), False, True)
            yield y + self._get_constant(f"{name}.bias") if f"{name}.bias" in self.tensors else y

    def _convert_to_image(self, x: Node, width: int) -> Node:
        """(frames, width) to (1, width, 1, frames)."""
        return self.ops.transpose(self.ops.reshape(x, [1, 1, -1, width], False), [0, 3, 1, 2])

    def _convert_from_image(self, x: Node, width: int) -> Node:
        return self.ops.reshape(self.ops.transpose(x, [0, 2, 3, 1]), [-1, width], False)

    def _get_constant(self, name: str, shape: tuple[int, ...] | None = None) -> Node:
        tensor = self.tensors[name]
        return self.ops.constant(tensor.reshape(shape or tensor.shape), shared_memory=True)

    def _make_constant(self, value: float) -> Node:
        return self.ops.constant(np.array(value, np.float32))
