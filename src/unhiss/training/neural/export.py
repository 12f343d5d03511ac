"""From the torch network to a model file, and back.

The graph is laid out here, not traced: it runs on a stream in pieces, which training never does, and it is
arranged for onnxruntime's speed. The weights keep their names and shapes, so that training can go on from a
model file; onnxruntime works out whatever depends on them alone once, on loading.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper

from unhiss.base.samples import Array
from unhiss.neural.features import BANDS, FEATURES, LINES, OUTPUTS, TOP_BANDS, TOP_LINES
from unhiss.neural.model import Model, read_model, shipped
from unhiss.training.neural.network import Block, Heads, Network, Overview

_END = 2**62


class _Graph:
    """Collects nodes. A value is a name; an array, or a list of integers, becomes a constant.

    Activations are rows of (frames * BANDS, width). Whatever is added to them is centred first, so that
    layer normalisation is a division by the length of the row, which takes half the time.
    """

    def __init__(self, network: Network) -> None:
        self.width = network.embed.out_features
        self.centring = (np.eye(self.width) - 1 / self.width).astype(np.float32)
        self.nodes: list[onnx.NodeProto] = []
        self.inputs = [_tensor("features", ["frames", BANDS + TOP_BANDS, FEATURES])]
        self.outputs = [_tensor("gains", ["ready", OUTPUTS])]
        self.constants = [
            numpy_helper.from_array(weights.numpy(force=True), name)
            for name, weights in network.named_parameters()
        ]
        self._known: dict[tuple[Any, ...], str] = {}

    def _name(self, value: str | list[int] | Array) -> str:
        if isinstance(value, str):
            return value
        array = np.array(value, np.int64) if isinstance(value, list) else value
        key = (array.dtype, array.shape, array.tobytes())
        if key not in self._known:
            self._known[key] = f"c{len(self._known)}"
            self.constants.append(numpy_helper.from_array(array, self._known[key]))
        return self._known[key]

    def op(
        self, kind: str, *inputs: str | list[int] | Array, to: Sequence[str] = (), **attributes: Any
    ) -> str:
        to = to or [f"v{len(self.nodes)}"]
        self.nodes.append(helper.make_node(kind, list(map(self._name, inputs)), to, **attributes))
        return to[0]

    def state(self, name: str, shape: list[int | str]) -> tuple[str, str]:
        """An input, and the output that is fed back to it. An axis of free length starts empty."""
        after = [size if isinstance(size, int) else f"{size}.next" for size in shape]
        self.inputs.append(_tensor(name, shape))
        self.outputs.append(_tensor(f"{name}.next", after))
        return name, f"{name}.next"

    def memory(self, name: str, layers: list[str], rows: int, size: int) -> None:
        """h and c of the forward LSTMs of `layers`, as one state: each tensor that is passed costs time."""
        parts = [f"{layer}.past.{part}" for layer in layers for part in "hc"]
        before, after = self.state(name, [len(parts), rows, size])
        self.op("Split", before, to=parts)
        self.op("Concat", *(f"{part}.next" for part in parts), to=[after], axis=0)

    def normalise(self, x: str) -> str:
        """Rows of length 1: `for_normalised` makes up the rest."""
        return self.op("LpNormalization", x)

    def for_normalised(self, weights: str) -> str:
        return self.op("Mul", weights, np.sqrt(np.array(self.width, np.float32)))

    def read(self, layer: str, normal: str, plus: str = "") -> str:
        """A linear layer on normalised rows, added to `plus` or else to its bias."""
        weights = self.for_normalised(f"{layer}.weight")
        return self.op("Gemm", normal, weights, plus or f"{layer}.bias", transB=1)

    def write(self, layer: str, y: str, x: str, has_bias: bool = True) -> str:
        """Add a linear layer on `y` to the activations `x`."""
        weights = self.op("MatMul", self.centring, f"{layer}.weight")
        if not has_bias:
            return self.op("Gemm", y, weights, x, transB=1)
        bias = self.op("MatMul", self.centring, f"{layer}.bias")
        return self.op("Add", x, self.op("Gemm", y, weights, bias, transB=1))

    def lstm(self, layer: str, x: str, size: int, *, normalised: bool = True, backward: bool = False) -> str:
        """(frames, rows, inputs) to (frames * rows, size). A backward pass starts at rest."""
        gates = np.arange(4 * size).reshape(4, size)[[0, 3, 1, 2]].reshape(1, -1)  # i f g o to i o f g
        inward, recurrent, *biases = (
            self.op("Gather", f"{layer}.{name}_l0", gates)
            for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
        )
        inward = self.for_normalised(inward) if normalised else inward
        inputs = x, inward, recurrent, self.op("Concat", *biases, axis=1)
        if backward:
            y = self.op("LSTM", *inputs, hidden_size=size, direction="reverse")
        else:
            after = f"{layer}.y", f"{layer}.h.next", f"{layer}.c.next"
            y = self.op("LSTM", *inputs, "", f"{layer}.h", f"{layer}.c", to=after, hidden_size=size)
        return self.op("Reshape", y, [-1, size])

    def linear(self, layer: str, x: str, plus: str = "") -> str:
        """A linear layer, added to `plus` or else to its bias."""
        return self.op("Gemm", x, f"{layer}.weight", plus or f"{layer}.bias", transB=1)

    def hold_back(self, name: str, x: str, end: str, width: int = 0) -> tuple[str, str]:
        """Join the rows that were held back and `x`. Return all, and those before `end`; hold the rest."""
        before, after = self.state(name, [f"{name}.rows", width or self.width])
        joined = self.op("Concat", before, x, axis=0)
        self.op("Slice", joined, end, [_END], to=[after])
        return joined, self.op("Slice", joined, [0], end)

    def block(self, name: str, block: Block, x: str) -> str:
        banded = [-1, BANDS, self.width]
        if block.future is None:
            normal = self.op("Reshape", self.normalise(x), banded)
        else:
            joined, x = self.hold_back(f"{name}.held", x, "end_row")
            normal = self.op("Reshape", self.normalise(joined), banded)
            future = self.lstm(f"{name}.future", normal, block.future.hidden_size, backward=True)
            x = self.write(f"{name}.future_out", self.op("Slice", future, [0], "end_row"), x, has_bias=False)
            normal = self.op("Slice", normal, [0], "end_frame")
        past = self.lstm(f"{name}.past", normal, block.past.hidden_size)
        return self.talk(name, self.write(f"{name}.past_out", past, x))

    def talk(self, name: str, x: str) -> str:
        # With the halves of a band as two rows, both mixing matrices interleave into one.
        mixes = self.op("Einsum", f"{name}.across", np.eye(2, dtype=np.float32), equation="hab,hg->ahbg")
        normal = self.normalise(x)
        halves = self.op("Relu", self.read(f"{name}.others", normal))
        halves = self.op("Reshape", halves, [-1, 2 * BANDS, self.width // 2])
        heard = self.op("MatMul", self.op("Reshape", mixes, [2 * BANDS, 2 * BANDS]), halves)
        gated = self.op("Mul", self.op("Reshape", heard, [-1, self.width]), self.read(f"{name}.own", normal))
        return self.write(f"{name}.band_out", gated, x)

    def overview(self, name: str, overview: Overview, x: str) -> str:
        size = overview.past.hidden_size
        self.inputs += [_tensor(f"{name}.past.{part}", [1, 1, size]) for part in "hc"]
        self.outputs += [_tensor(f"{name}.past.{part}.next", [1, 1, size]) for part in "hc"]
        digest = self.read(f"{name}.digest", self.normalise(x))
        digest = self.op("Reshape", digest, [-1, 1, BANDS * overview.DIGEST])
        past = self.lstm(f"{name}.past", digest, size, normalised=False)
        advice = self.linear(f"{name}.advice", past)
        if overview.pitch is not None:
            match = self.linear(
                f"{name}.pitch.match", self.op("Reshape", digest, [-1, BANDS * overview.DIGEST])
            )
            choice = self.op("Softmax", self.linear(f"{name}.pitch.expect", past, match))
            advice = self.linear(f"{name}.pitch.harmonics", choice, advice)
        return self.write(f"{name}.out", self.op("Reshape", advice, [-1, overview.DIGEST]), x, has_bias=False)

    def heads(self, x: str, gains: str, top: str) -> list[str]:
        """`top` is the embedded features of the top bands, a row for each frame."""
        votes = self.op("Gemm", x, "heads.votes.weight", transB=1)
        votes = self.op("Reshape", votes, [-1, BANDS * Heads.VOTES])
        context = self.op(
            "Relu", self.linear("heads.from_votes", votes, self.linear("heads.from_gains", gains))
        )
        top = self.op("Relu", self.op("Add", top, self.linear("heads.context", context)))
        top = self.op("Relu", self.linear("heads.hidden", self.op("Reshape", top, [-1, Heads.WIDTH])))
        top = self.op("Reshape", self.op("Sigmoid", self.linear("heads.out", top)), [-1, TOP_LINES])
        return [top, self.op("Sigmoid", self.linear("heads.speech", context))]


def _tensor(name: str, shape: Sequence[int | str]) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)


def _in_order(nodes: list[onnx.NodeProto]) -> list[onnx.NodeProto]:
    """ONNX wants values made before they are used, and `memory` gathers its outputs ahead of time."""
    return sorted(nodes, key=lambda node: node.op_type == "Concat" and node.output[0].endswith(".next"))


def export(network: Network) -> Model:
    """A graph from ``features`` to ``gains``. Each other output, NAME.next, is the next call's input NAME.

    A two-way graph also takes ``ahead``: how many of the newest frames each backward pass only looks at.
    """
    graph = _Graph(network)
    op, width = graph.op, graph.width
    layers = network.stack()
    blocks = [name for name, layer in layers.items() if isinstance(layer, Block)]
    graph.memory("memory", blocks, BANDS, layers[blocks[0]].past.hidden_size)
    if network.two_way:
        graph.inputs.append(helper.make_tensor_value_info("ahead", TensorProto.INT64, [1]))
        ends = {"end_frame": 1, "end_row": BANDS, "end_top": len(blocks), "end_skip": len(blocks) * BANDS}
        for name, rows in ends.items():
            op("Where", op("Equal", "ahead", [0]), [_END], op("Mul", "ahead", [-rows]), to=[name])

    op("Split", "features", [BANDS, TOP_BANDS], to=["low", "top"], axis=1)
    features, top = (op("Reshape", part, [-1, FEATURES]) for part in ("low", "top"))
    top = op("Reshape", op("Gemm", top, "heads.embed.weight", transB=1), [-1, TOP_BANDS * Heads.WIDTH])
    x = op("Relu", graph.linear("embed", features))
    x = op("Reshape", op("MatMul", x, graph.centring), [-1, BANDS * width])
    position = op("Reshape", op("MatMul", "position", graph.centring), [-1])
    x = op("Reshape", op("Add", x, position), [-1, width])
    for name, layer in layers.items():
        x = graph.block(name, layer, x) if isinstance(layer, Block) else graph.overview(name, layer, x)
    skip = graph.linear("skip", features, "hidden.bias")
    if network.two_way:
        skip = graph.hold_back("skip.held", skip, "end_skip")[1]
        top = graph.hold_back("top.held", top, "end_top", TOP_BANDS * Heads.WIDTH)[1]
    x = op("Relu", graph.read("hidden", graph.normalise(x), skip))
    gains = op("Reshape", op("Sigmoid", graph.linear("out", x)), [-1, LINES])
    op("Concat", gains, *graph.heads(x, gains, top), to=["gains"], axis=1)

    body = helper.make_graph(_in_order(graph.nodes), "unhiss", graph.inputs, graph.outputs, graph.constants)
    model = helper.make_model(body, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    return Model(model.SerializeToString(), network.two_way)


def recover(model: Model) -> Network:
    """The network that `export` was given.

    One of format 1 grows to today's shape with the same gains: what it lacks starts as zero, and its heads
    are the shipped ones, deaf to its bands' votes.
    """
    stored = _stored(model)
    network = Network(model.two_way, memory=stored["layers.0.past_out.weight"].shape[1])
    weights = network.state_dict()
    if model.version == 1:
        heads = _stored(read_model(shipped(model.two_way)))
        stored |= {
            name: heads[name] for name in heads if name.startswith("heads.") and name != "heads.votes.weight"
        }
    for name in weights.keys() & stored.keys() if model.version == 1 else weights:
        weights[name].zero_()[..., : stored[name].shape[-1]] = torch.tensor(stored[name])
    return network


def _stored(model: Model) -> dict[str, Array]:
    return {
        each.name: numpy_helper.to_array(each)
        for each in onnx.load_from_string(model.graph).graph.initializer
    }
