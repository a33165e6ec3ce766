"""Exporting a tagger as one ONNX graph, Viterbi included, in a folder that tags sentences without torch."""

import json
from copy import deepcopy
from importlib import import_module
from itertools import count
from pathlib import Path
from shutil import copyfile
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from ..messages import InputError
from ..models import splitter, word_ids
from ..models.crf import IMPOSSIBLE, ChainScores
from ..models.encoder import FrozenTable
from ..models.modeling_lstmcrf import LstmCrfForTokenClassification
from ..models.ops import to_array
from ..models.schemes import IGNORE_INDEX
from ..models.word_ids import (
    CHAR_WIDTH,
    CUTS_KEY,
    PIECE_WIDTH,
    SUBWORDS_NAME,
    UNK_ID,
    VECTOR_RMS,
    write_subword_tokenizers,
)
from .tagger import Tagger

if TYPE_CHECKING:
    from onnx import GraphProto, ModelProto

MODEL_TYPE = "lstmcrf-onnx"
# What running an export needs. tokenizers 1.0 lacks the vocabulary lookups and the pre-tokenizer call that it uses.
REQUIREMENTS = ("numpy", "onnxruntime", "tokenizers<1")

# The versions of 2022, which every maintained runtime reads.
_OPSET, _IR_VERSION = 17, 8
# Element types, as the ONNX specification numbers them.
_FLOAT, _INT32, _INT64 = 1, 6, 7


def export(tagger: Tagger, folder: Path) -> None:
    """Write the graph, the tokenizer, the labels and the code that turns words into ids.

    Args:
        tagger: The tagger to export. Its document context is left out.
        folder: An empty folder.

    Raises:
        InputError: If the onnx package is not installed.
    """
    (folder / "model.onnx").write_bytes(to_onnx(deepcopy(tagger.model).float()).SerializeToString())
    tagger.tokenizer.backend_tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    config = {"model_type": MODEL_TYPE, "id2label": tagger.model.config.id2label}
    (folder / "config.json").write_text(json.dumps(config, indent=2) + "\n", "utf-8")
    (package := folder / "lstmcrf_inputs").mkdir()
    copyfile(word_ids.__file__, package / "__init__.py")
    copyfile(splitter.__file__, package / "splitter.py")
    (package / f"{CUTS_KEY}.json").write_text(json.dumps(tagger.tokenizer.splitter.cuts), "utf-8")
    if subword_tokenizers := tagger.tokenizer.subword_tokenizers:
        write_subword_tokenizers(package / SUBWORDS_NAME, subword_tokenizers)
    # Inside the package, where it cannot take the place of a project's own requirements.txt.
    (package / "requirements.txt").write_text("\n".join(REQUIREMENTS) + "\n", "utf-8")


def _import_onnx() -> Any:
    try:
        return import_module("onnx")
    except ImportError as error:
        raise InputError(f"exporting needs the package {error.name}: install hf-lstmcrf's onnx extra") from error


class _Graph:
    """A graph builder: `graph.Add(a, b)` appends that node and returns the name of its output.

    An input is the name of a value, or else an array that becomes a constant.
    """

    def __init__(self, prefix: str) -> None:
        self.onnx = _import_onnx()
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.names = (f"{prefix}{index}" for index in count())

    def __getattr__(self, operator: str) -> Any:
        def add_node(*inputs: Any, outputs: int = 1, **attributes: Any) -> Any:
            names = [next(self.names) for _ in range(outputs)]
            self.nodes.append(self.onnx.helper.make_node(operator, list(map(self._name, inputs)), names, **attributes))
            return names[0] if outputs == 1 else names

        return add_node

    def _name(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        array = value.numpy(force=True) if isinstance(value, torch.Tensor) else np.asarray(value)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        self.constants.append(self.onnx.numpy_helper.from_array(array, next(self.names)))
        return self.constants[-1].name

    def build(self, name: str, inputs: dict[str, tuple], outputs: dict[str, tuple]) -> "GraphProto":
        """Return the graph. `inputs` and `outputs` map each value's name to its element type and shape."""
        helper = self.onnx.helper
        input_infos = [helper.make_tensor_value_info(key, *spec) for key, spec in inputs.items()]
        output_infos = [helper.make_tensor_value_info(key, *spec) for key, spec in outputs.items()]
        return helper.make_graph(self.nodes, name, input_infos, output_infos, self.constants)


@torch.no_grad()
def to_onnx(model: LstmCrfForTokenClassification) -> "ModelProto":
    """Return a graph from the inputs that `word_ids.encode` gives to `tags`, the Viterbi path's label ids."""
    helper, graph = _import_onnx().helper, _Graph("value")
    # An extra padding position ends every sentence, and an extra row avoids an empty batch, which crashes the
    # runtime. Sorting by the mask then moves the words to the front, wherever the padding was.
    mask = graph.Cast(graph.Greater(graph.Pad("attention_mask", [0, 0, 1, 1]), 0), to=_INT64)
    mask, order = graph.TopK(mask, graph.Shape(mask, start=1), outputs=2)
    indices = graph.Unsqueeze(order, [2])
    shapes: dict[str, list[Any]] = {"vector_ids": ["batch", "length"], "char_ids": ["batch", "length", CHAR_WIDTH]}
    if model.config.subword_sources:
        shapes["piece_ids"] = ["batch", "length", model.config.subword_sources * PIECE_WIDTH]
    ids = {
        name: graph.GatherND(
            graph.Pad(name, [0, 0, 1, 1] if len(shape) == 2 else [0, 0, 0, 1, 1, 0]), indices, batch_dims=1
        )
        for name, shape in shapes.items()
    }
    states = graph.Transpose(_embeddings(graph, model.encoder, **ids), perm=[1, 0, 2])
    lengths = graph.Cast(graph.ReduceSum(mask, [1], keepdims=0), to=_INT32)
    for layer in model.encoder.layers:
        states = _lstm(graph, layer, states, lengths)
    weight, bias, chain = model.head()
    path = _viterbi(graph, graph.Add(graph.MatMul(states, weight.T), bias), graph.Transpose(mask), chain)
    tags = graph.Gather([*model.states.state_to_label, IGNORE_INDEX], graph.Transpose(path))
    tags = graph.Slice(graph.ScatterElements(tags, order, tags, axis=1), [0, 0], [-1, -1])
    graph.nodes.append(helper.make_node("Identity", [tags], ["tags"]))

    padded = _INT64, ["batch", "length"]
    inputs = {name: (_INT64, shape) for name, shape in shapes.items()} | {"attention_mask": padded}
    built, opsets = graph.build("tagger", inputs, {"tags": padded}), [helper.make_opsetid("", _OPSET)]
    return helper.make_model(built, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="hf-lstmcrf")


def _lookup(graph: _Graph, table: Any, ids: str) -> str:
    """Add the rows of an embedding or a `FrozenTable`, as floats."""
    rows = graph.Cast(graph.Gather(table.weight, ids), to=_FLOAT)
    return graph.Mul(rows, graph.Gather(table.scale[:, None], ids)) if isinstance(table, FrozenTable) else rows


def _embeddings(graph: _Graph, encoder: Any, vector_ids: str, char_ids: str, piece_ids: str | None = None) -> str:
    """Add the words' embeddings `(batch, length, input_size)`."""
    parts = [_lookup(graph, encoder.vectors, vector_ids)] if encoder.vectors.embedding_dim else []
    for source in range(encoder.config.subword_sources):
        # The padding's row is zero.
        ids = graph.Slice(piece_ids, [source * PIECE_WIDTH], [(source + 1) * PIECE_WIDTH], [2])
        sums = graph.ReduceSum(_lookup(graph, encoder.pieces, ids), [2], keepdims=0)
        unit_vectors = graph.Div(sums, graph.Max(graph.ReduceL2(sums, axes=[2]), 1e-12))
        parts.append(graph.Mul(unit_vectors, VECTOR_RMS * encoder.pieces.embedding_dim**0.5))
    if encoder.learned is not None:
        learned_ids = graph.Where(graph.Less(vector_ids, encoder.learned.num_embeddings), vector_ids, UNK_ID)
        parts.append(graph.Gather(encoder.learned.weight, learned_ids))
    if (characters := encoder.characters) is not None:
        embeddings, windows = characters.embeddings.weight, characters.windows.weight
        shifted = [graph.Gather(embeddings, graph.Slice(char_ids, [k], [CHAR_WIDTH - 2 + k], [2])) for k in range(3)]
        # One more input, of weight 1, keeps a window that ends in padding out of the maximum. The first window
        # is exempt, since an empty word has no other.
        penalty = graph.Gather(
            IMPOSSIBLE * (np.arange(len(embeddings)) == 0)[:, None], graph.Slice(char_ids, [2], [CHAR_WIDTH], [2])
        )
        weights = windows.unflatten(0, (3, -1)).transpose(1, 2).flatten(0, 1)
        weights = torch.cat([weights, torch.ones_like(weights[:1])])
        penalty = graph.Mul(penalty, np.sign(np.arange(CHAR_WIDTH - 2.0))[:, None])
        activations = graph.MatMul(graph.Concat(*shifted, penalty, axis=3), weights)
        parts.append(graph.Tanh(graph.ReduceMax(activations, axes=[2], keepdims=0)))
        parts.append(graph.Gather(characters.shapes.weight, graph.Gather(char_ids, 0, axis=2)))
    return graph.Concat(*parts, axis=2)


def _lstm(graph: _Graph, layer: Any, inputs: str, lengths: str) -> str:
    """Add one BiLSTM layer, from `(length, batch, input_size)` to `(length, batch, 2 * hidden_size)`."""

    def stacked(index: int) -> torch.Tensor:
        # ONNX has the gates in the order input, output, forget, cell.
        by_gate = (direction[index].unflatten(0, (4, -1)) for direction in layer.all_weights)
        return torch.stack([gates[[0, 3, 1, 2]].flatten(0, 1) for gates in by_gate])

    weights = stacked(0), stacked(1), torch.cat([stacked(2), stacked(3)], 1)
    states = graph.LSTM(inputs, *weights, lengths, direction="bidirectional", hidden_size=layer.hidden_size)
    return graph.Reshape(graph.Transpose(states, perm=[0, 2, 1, 3]), [0, 0, 2 * layer.hidden_size])


def _viterbi(graph: _Graph, emissions: str, mask: str, chain: ChainScores) -> str:
    """Add Viterbi decoding, from emissions `(length, batch, states)` to the best states `(length, batch)`.

    An extra state, the edge, stands before each sentence and on its padding.
    """
    edge = len(chain.start)
    scores = np.zeros((edge + 1, edge + 1))
    scores[edge, :edge], scores[:edge, :edge], scores[:edge, edge] = map(to_array, chain[:3])
    scores[~chain.legal] = IMPOSSIBLE
    only_edge = IMPOSSIBLE * (np.arange(edge + 1) != edge)
    is_word = graph.Unsqueeze(graph.Equal(mask, 1), [2])
    emissions = graph.Where(is_word, graph.Pad(emissions, [0, 0, 0, 0, 0, 1], IMPOSSIBLE), only_edge)

    step, row = _Graph("forward"), (_FLOAT, ["batch", edge + 1])
    candidates = step.Add(step.Unsqueeze("best", [2]), scores)
    reached = step.Add(step.ReduceMax(candidates, axes=[1], keepdims=0), "emission")
    outputs = {step.Sub(reached, step.ReduceMax(reached, axes=[1])): row, step.Identity("best"): row}
    body = step.build("forward", {"best": row, "emission": row}, outputs)
    first = graph.Expand(only_edge, graph.Concat(graph.Shape(mask, start=1), [1], axis=0))
    _, forward_scores = graph.Scan(first, emissions, body=body, num_scan_inputs=1, outputs=2)

    step, column = _Graph("backward"), (_INT64, ["batch"])
    previous = step.ArgMax(step.Add("before", step.Gather(scores.T, "state")), axis=1, keepdims=0)
    body = step.build("backward", {"state": column, "before": row}, {previous: column, step.Identity("state"): column})
    last = graph.Expand([edge], graph.Shape(mask, start=1))
    backwards = {"scan_input_directions": [1], "scan_output_directions": [1]}
    return graph.Scan(last, forward_scores, body=body, num_scan_inputs=1, outputs=2, **backwards)[1]
