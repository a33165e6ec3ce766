"""Model cards, rendered from what a run measured."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from huggingface_hub import EvalResult, ModelCardData
from jinja2 import Environment, PackageLoader

from ..evaluation.terminal import describe_context
from ..sources import name_source
from .lineage import lineage_of
from .pushing import CARD_NAMES, MARK, card_mark, card_usage

if TYPE_CHECKING:  # it imports datasets, which the vectors commands do without
    from .run_summary import SplitSummary

_METRICS = {"f1": "F1", "precision": "Precision", "recall": "Recall", "accuracy": "Accuracy"}


def _as_text(value: Any) -> Any:
    """Escape Markdown in every value but those that a template marks as safe."""
    if hasattr(value, "__html__") or not isinstance(value, str):
        return value
    line = re.sub(r"\s+", " ", value.encode(errors="replace").decode())
    return re.sub(r"[\\`*_\[\]<>|&~#$]", r"\\\g<0>", line)


_TEMPLATES = Environment(
    loader=PackageLoader("hf_lstmcrf", "hub"), finalize=_as_text, trim_blocks=True, keep_trailing_newline=True
)
_TEMPLATES.filters |= {
    "number": "{:,}".format,
    "percent": lambda share: f"{100 * share:.2f}",
    "tagged": describe_context,
}


def tagger_card(
    model: Any,
    name: str,
    splits: Sequence["SplitSummary"],
    recipe: Mapping[str, Any],
    tags: Sequence[str] = (),
    **metadata: Any,
) -> str:
    """Give a tagger's card. The last split with scores is shown in detail. `metadata` is more for the Hub."""
    lineage, scored = lineage_of(model), [split for split in splits if split.scores]
    sources = [split.source for split in splits if split.source]
    base = lineage.get("base")
    data = {
        "pipeline_tag": "token-classification",
        "tags": ["hf-lstmcrf", "bilstm-crf", *tags],
        "datasets": list(dict.fromkeys(each["name"] for each in sources if each["kind"] == "hub")) or None,
        "base_model": base["name"] if base and base["kind"] == "hub" else None,
        "metrics": list(_METRICS) if scored else None,
        "model_name": name,
        "eval_results": [result for split in reversed(scored) for result in _results(split)] or None,
    }
    return _render(
        "tagger_card.md.jinja",
        model,
        name,
        data | {key: value for key, value in metadata.items() if value},
        splits=splits,
        scored=scored,
        recipe=recipe,
        lineage=lineage,
        is_sample=any(each["kind"] == "sample" for each in sources),
        is_conll=any(re.fullmatch(r"(?i)(.*/)?conll[-_]?2003", each["name"]) for each in sources),
    )


def vectors_card(model: Any, name: str, seconds: float) -> str:
    """Give the card of word vectors that took `seconds` to train or import."""
    return _render("vectors_card.md.jinja", model, name, {"tags": ["hf-lstmcrf", "word-embeddings"]}, seconds=seconds)


def card_title(folder: str | Path) -> str:
    """Give the name under which a model in `folder` appears in its card."""
    return name_source(Path(folder))["name"]


def card_file(folder: str | Path) -> str:
    """Give the file name for a card in `folder`, so that no README that someone wrote is lost."""
    readme = Path(folder, CARD_NAMES[0])
    return CARD_NAMES[1] if readme.exists() and MARK.encode() not in readme.read_bytes() else CARD_NAMES[0]


def _results(split: "SplitSummary") -> list[EvalResult]:
    data = split.source["name"] if split.source else "unnamed"
    # The Hub tells results of one kind apart by their `config`.
    return [
        EvalResult(
            task_type="token-classification",
            dataset_type=data,
            dataset_name=data,
            dataset_split=split.name,
            metric_type=metric,
            metric_name=f"{title}, {describe_context(scores)}" if split.by_sentence else title,
            metric_config=describe_context(scores),
            metric_value=round(float(scores[metric]), 4),
        )
        for scores in filter(None, (split.scores, split.by_sentence))
        for metric, title in _METRICS.items()
    ]


def _render(template: str, model: Any, name: str, metadata: dict[str, Any], **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(
        metadata=ModelCardData(library_name="transformers", **metadata).to_yaml(),
        name=name,
        config=model.config,
        usage=card_usage(model, name),
        mark=card_mark(model),
        size=sum(tensor.nbytes for tensor in model.state_dict().values()),
        trainable=model.num_parameters(only_trainable=True),
        **values,
    )
