"""A tagger as one ONNX graph, Viterbi included. It tags sentence by sentence."""

from itertools import count
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper

from ..models.crf import IMPOSSIBLE, ChainScores
from ..models.encoder import FrozenTable
from ..models.modeling_lstmcrf import LstmCrfForTokenClassification
from ..models.schemes import IGNORE_INDEX
from ..models.word_ids import CHAR_WIDTH, UNK_ID

# Those of 2022, which every runtime that is still kept can read.
_OPSET, _IR_VERSION = 17, 8
_FLOAT, _INT = TensorProto.FLOAT, TensorProto.INT64


class _Graph:
    """`graph.Add(a, b)` adds that node and gives its output's name. An input that is no name becomes a constant."""

    def __init__(self, prefix: str) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.names = (f"{prefix}{number}" for number in count())

    def __getattr__(self, operator: str) -> Any:
        def add(*inputs: Any, outputs: int = 1, **attributes: Any) -> Any:
            results = [next(self.names) for _ in range(outputs)]
            self.nodes.append(helper.make_node(operator, list(map(self._name, inputs)), results, **attributes))
            return results[0] if outputs == 1 else results

        return add

    def _name(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        array = value.numpy(force=True) if isinstance(value, torch.Tensor) else np.asarray(value)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        self.constants.append(numpy_helper.from_array(array, next(self.names)))
        return self.constants[-1].name

    def build(self, name: str, inputs: dict[str, tuple], outputs: dict[str, tuple]) -> onnx.GraphProto:
        """Both sides give each name's type and shape."""
        given, made = ([helper.make_tensor_value_info(key, *each[key]) for key in each] for each in (inputs, outputs))
        return helper.make_graph(self.nodes, name, given, made, self.constants)


@torch.no_grad()
def to_onnx(model: LstmCrfForTokenClassification) -> onnx.ModelProto:
    """Give a graph from the tokenizer's `vector_ids`, `char_ids` and `attention_mask` to `tags`, the label ids."""
    graph = _Graph("value")
    # One more position of padding ends every sentence, and one more row spares the runtime an empty batch, on which
    # it crashes. Then the words move to the front, wherever the padding was.
    mask = graph.Cast(graph.Greater(graph.Pad("attention_mask", [0, 0, 1, 1]), 0), to=_INT)
    mask, order = graph.TopK(mask, graph.Shape(mask, start=1), outputs=2)
    places = graph.Unsqueeze(order, [2])
    vector_ids, char_ids = (
        graph.GatherND(graph.Pad(name, pads), places, batch_dims=1)
        for name, pads in (("vector_ids", [0, 0, 1, 1]), ("char_ids", [0, 0, 0, 1, 1, 0]))
    )
    states = graph.Transpose(_inputs(graph, model.encoder, vector_ids, char_ids), perm=[1, 0, 2])
    lengths = graph.Cast(graph.ReduceSum(mask, [1], keepdims=0), to=TensorProto.INT32)
    for layer in model.encoder.layers:
        states = _lstm(graph, layer, states, lengths)
    weight, bias, chain = model.head()
    path = _viterbi(graph, graph.Add(graph.MatMul(states, weight.T), bias), graph.Transpose(mask), chain)
    tags = graph.Gather([*model.states.labels, IGNORE_INDEX], graph.Transpose(path))
    tags = graph.Slice(graph.ScatterElements(tags, order, tags, axis=1), [0, 0], [-1, -1])
    graph.nodes.append(helper.make_node("Identity", [tags], ["tags"]))

    padded = _INT, ["batch", "length"]
    inputs = {"vector_ids": padded, "char_ids": (_INT, ["batch", "length", CHAR_WIDTH]), "attention_mask": padded}
    built, opsets = graph.build("tagger", inputs, {"tags": padded}), [helper.make_opsetid("", _OPSET)]
    return helper.make_model(built, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="hf-lstmcrf")


def _inputs(graph: _Graph, encoder: Any, vector_ids: str, char_ids: str) -> str:
    """Give `(batch, length, width)`."""
    parts = [graph.Cast(graph.Gather(encoder.vectors.weight, vector_ids), to=_FLOAT)]
    if isinstance(encoder.vectors, FrozenTable):
        parts[0] = graph.Mul(parts[0], graph.Gather(encoder.vectors.scale[:, None], vector_ids))
    if encoder.learned is not None:
        own = graph.Where(graph.Less(vector_ids, encoder.learned.num_embeddings), vector_ids, UNK_ID)
        parts.append(graph.Gather(encoder.learned.weight, own))
    if (characters := encoder.characters) is not None:
        # A window that ends in padding does not count, unless it is the first, as in an empty word.
        embeddings, windows = characters.embeddings.weight, characters.windows.weight
        thirds = [graph.Gather(embeddings, graph.Slice(char_ids, [k], [CHAR_WIDTH - 2 + k], [2])) for k in range(3)]
        barrier = graph.Gather(
            IMPOSSIBLE * (np.arange(len(embeddings)) == 0)[:, None], graph.Slice(char_ids, [2], [CHAR_WIDTH], [2])
        )
        weights = windows.unflatten(0, (3, -1)).transpose(1, 2).flatten(0, 1)
        weights = torch.cat([weights, torch.ones_like(weights[:1])])
        filtered = graph.MatMul(
            graph.Concat(*thirds, graph.Mul(barrier, np.sign(np.arange(CHAR_WIDTH - 2.0))[:, None]), axis=3), weights
        )
        parts.append(graph.Tanh(graph.ReduceMax(filtered, axes=[2], keepdims=0)))
        parts.append(graph.Gather(characters.shapes.weight, graph.Gather(char_ids, 0, axis=2)))
    return graph.Concat(*parts, axis=2)


def _lstm(graph: _Graph, layer: Any, inputs: str, lengths: str) -> str:
    """Take and give `(length, batch, width)`."""

    def both(kind: int) -> torch.Tensor:
        # ONNX has the gates in the order input, output, forget, cell.
        return torch.stack([own[kind].unflatten(0, (4, -1))[[0, 3, 1, 2]].flatten(0, 1) for own in layer.all_weights])

    weights = both(0), both(1), torch.cat([both(2), both(3)], 1)
    states = graph.LSTM(inputs, *weights, lengths, direction="bidirectional", hidden_size=layer.hidden_size)
    return graph.Reshape(graph.Transpose(states, perm=[0, 2, 1, 3]), [0, 0, 2 * layer.hidden_size])


def _viterbi(graph: _Graph, emissions: str, mask: str, chain: ChainScores) -> str:
    """Give the best states `(length, batch)`. One more state, the edge, stands before a sentence and on its padding."""
    edge = len(chain.start)
    scores = np.zeros((edge + 1, edge + 1))
    scores[edge, :edge], scores[:edge, :edge], scores[:edge, edge] = (each.numpy(force=True) for each in chain[:3])
    scores[~chain.legal] = IMPOSSIBLE
    only_edge = IMPOSSIBLE * (np.arange(edge + 1) != edge)
    is_word = graph.Unsqueeze(graph.Equal(mask, 1), [2])
    emissions = graph.Where(is_word, graph.Pad(emissions, [0, 0, 0, 0, 0, 1], IMPOSSIBLE), only_edge)

    step, row = _Graph("forward"), (_FLOAT, ["batch", edge + 1])
    moves = step.Add(step.Unsqueeze("best", [2]), scores)
    reached = step.Add(step.ReduceMax(moves, axes=[1], keepdims=0), "emission")
    outputs = {step.Sub(reached, step.ReduceMax(reached, axes=[1])): row, step.Identity("best"): row}
    body = step.build("forward", {"best": row, "emission": row}, outputs)
    first = graph.Expand(only_edge, graph.Concat(graph.Shape(mask, start=1), [1], axis=0))
    _, before = graph.Scan(first, emissions, body=body, num_scan_inputs=1, outputs=2)

    step, column = _Graph("backward"), (_INT, ["batch"])
    previous = step.ArgMax(step.Add("before", step.Gather(scores.T, "state")), axis=1, keepdims=0)
    body = step.build("backward", {"state": column, "before": row}, {previous: column, step.Identity("state"): column})
    last, backwards = (
        graph.Expand([edge], graph.Shape(mask, start=1)),
        {"scan_input_directions": [1], "scan_output_directions": [1]},
    )
    return graph.Scan(last, before, body=body, num_scan_inputs=1, outputs=2, **backwards)[1]
