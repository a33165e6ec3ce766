"""Model cards, and the lineage that a config records for them: Hub ids and file names, never a path."""

import json
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from huggingface_hub import EvalResult, ModelCard, ModelCardData
from jinja2 import Environment, PackageLoader
from transformers.utils import cached_file
from yaml import YAMLError

from ..evaluation.terminal import describe_types
from ..messages import escape_controls
from ..models.configuration_lstmcrf import is_tagger
from ..sources import name_source
from .card_examples import example_text
from .model_files import ModelFiles, fingerprint_comment, with_checksum

if TYPE_CHECKING:  # it imports datasets, which the vectors commands do without
    from .run_summary import SplitSummary

_METRICS = {"f1": "F1", "precision": "Precision", "recall": "Recall", "accuracy": "Accuracy"}
# A card's example, as its imports and its code, by the model's class.
_USAGE = {
    "LstmCrfForTokenClassification": (
        "from hf_lstmcrf import Tagger",
        "tagger = Tagger.from_pretrained(model_id)\nprint(tagger({text}))",
    ),
    "SkipGramModel": (
        "from hf_lstmcrf import SkipGramModel",
        "model = SkipGramModel.from_pretrained(model_id)\nprint(model.words[0], model.vectors[0])",
    ),
}
_INSTALL = "To install the package, run `pip install .` in a clone of the hf-lstmcrf repository."
_AUTO_USAGE = (
    "from transformers import AutoModel",
    "model = AutoModel.from_pretrained(model_id, trust_remote_code=True)",
)


def _lineage_of(model: Any) -> dict[str, Any]:
    """Return a tagger's lineage, in which every key is optional.

    - vectors: The `origin` in the config of its first source of vectors.
    - vectors_source: That source's name.
    - own_vectors: Whether those vectors were trained in the same run.
    - more_vectors: The same three keys for each further source.
    - teacher: See `record_teacher`.
    - kept: See `record_kept_types`.
    - base: The name of the tagger that it was fine-tuned from.
    """
    return getattr(model.config, "lineage", None) or {}


def record_vectors(model: Any, sources: Sequence[tuple[Any, Any]]) -> None:
    """Record a new tagger's vectors.

    Args:
        model: The tagger.
        sources: Each `SkipGramModel`, and what the caller passed for it: a path, a Hub id, the model, or None for
            vectors that were trained for this tagger.
    """
    records = []
    for vectors, source in sources:
        records.append({"vectors": vectors.config.origin, "own_vectors": source is None})
        if isinstance(source, str | PathLike):
            records[-1]["vectors_source"] = name_source(source)
        elif vectors.source:  # the model remembers where it was loaded from
            records[-1]["vectors_source"] = name_source(vectors.source[0])
    model.config.lineage = records[0] | ({"more_vectors": records[1:]} if records[1:] else {})


def record_teacher(
    model: Any, teacher: Any, corpus: Iterable[Any], words: int, fine_tuned: bool, has_gold: bool
) -> None:
    """Record that a tagger was trained on pseudo-labelled text.

    Args:
        model: The tagger.
        teacher: The teacher's folder or Hub id.
        corpus: The sources of the text.
        words: How many words the teacher labelled.
        fine_tuned: Whether the teacher was first fine-tuned on the gold data.
        has_gold: Whether the tagger was trained on gold labels too.
    """
    record = {"name": name_source(teacher)["name"], "files": _corpus_names(corpus), "words": words}
    record |= {"license": license_of(teacher), "fine_tuned": fine_tuned, "only": not has_gold}
    model.config.lineage = {**_lineage_of(model), "teacher": record}


def record_kept_types(model: Any, types: Sequence[str], corpus: Iterable[Any], words: int) -> None:
    """Record that the base model pseudo-labelled the entity `types` in the data, and in `words` words of `corpus`."""
    record = {"types": list(types), "files": _corpus_names(corpus), "words": words}
    model.config.lineage = {**_lineage_of(model), "kept": record}


def kept_types(model: Any) -> set[str]:
    """Return the types that `record_kept_types` recorded."""
    return set(_lineage_of(model).get("kept", {}).get("types", ()))


def _corpus_names(corpus: Iterable[Any]) -> list[str]:
    return [name_source(source)["name"] if isinstance(source, str | PathLike) else "plain text" for source in corpus]


def has_only_pseudo_labels(model: Any) -> bool:
    """Return whether a tagger was trained and validated on a teacher's labels alone, so that it has no F1."""
    return bool(_lineage_of(model).get("teacher", {}).get("only"))


def license_of(name: str | PathLike) -> str | None:
    """Return the licence that the card of a model's folder or Hub repository names, if any."""
    try:
        license = ModelCard.load(cached_file(name, "README.md"), ignore_metadata_errors=True).data.get("license")
    except (OSError, ValueError, YAMLError):  # it has no card, or one with broken metadata
        return None
    return ", ".join(map(str, license)) if isinstance(license, list) else license and str(license)


def record_base(model: Any) -> None:
    """Record the source of a loaded tagger as its base model, before it is fine-tuned.

    From then on, a teacher is no longer the tagger's only source of labels.
    """
    if model.source and _lineage_of(model).get("base") != (base := name_source(model.source[0])):
        # `kept` describes the base model's training run, so it is not inherited.
        inherited = {key: value for key, value in _lineage_of(model).items() if key != "kept"}
        model.config.lineage = {**inherited, "base": base}
    if model.source and has_only_pseudo_labels(model):
        model.config.lineage["teacher"] = {**model.config.lineage["teacher"], "only": False}


def tagger_card(
    model: Any,
    name: str,
    splits: Sequence["SplitSummary"],
    recipe: Mapping[str, Any],
    tags: Sequence[str] = (),
    **metadata: Any,
) -> str:
    """Return a tagger's card.

    Args:
        model: The tagger.
        name: The card's title.
        splits: The data. The last split that is large enough for scores is shown by type and by tag.
        recipe: Hyperparameter names and values for the card's table.
        tags: More tags for the Hub.
        metadata: More metadata for the Hub, such as `license`. Empty values are left out.
    """
    lineage, scored = _lineage_of(model), [split for split in splits if split.published_scores]
    agreement = [split for split in scored if split.is_pseudo_labelled]
    scored = [split for split in scored if not split.is_pseudo_labelled]
    sources = [split.source for split in splits if split.source]
    base = lineage.get("base")
    metadata = {
        "pipeline_tag": "token-classification",
        "tags": ["hf-lstmcrf", "bilstm-crf", *map(escape_controls, tags)],
        "datasets": [source["name"] for source in sources if source["kind"] == "hub"],
        "base_model": base["name"] if base and base["kind"] == "hub" else None,
        "metrics": list(_METRICS) if scored else None,
        "model_name": escape_controls(name),
        "eval_results": [result for split in reversed(scored) for result in _eval_results(split)] or None,
    } | {key: value for key, value in metadata.items() if value}
    metadata["datasets"] = list(dict.fromkeys(map(dataset_id, metadata["datasets"]))) or None
    return _render(
        "tagger_card.md.jinja",
        model,
        name,
        metadata,
        splits=splits,
        scored=scored,
        agreement=agreement,
        recipe=recipe,
        lineage=lineage,
        is_sample=any(source["kind"] == "sample" for source in sources),
        is_conll=any(
            re.fullmatch(r"(?i)(.*/)?conll[-_]?2003", source["name"]) for source in filter(None, [*sources, base])
        ),
    )


def vectors_card(model: Any, name: str, seconds: float) -> str:
    """Return the card, titled `name`, of word vectors that took `seconds` to train or import."""
    return _render("vectors_card.md.jinja", model, name, {"tags": ["hf-lstmcrf", "word-embeddings"]}, seconds=seconds)


def minimal_card(model: Any, repo_id: str) -> str:
    """Return a card with no scores, for a model without a training summary."""
    return (
        f"---\nlibrary_name: transformers\ntags:\n- hf-lstmcrf\n---\n\n# {repo_id}\n\n"
        f"A `{type(model).__name__}` of hf-lstmcrf. No scores were recorded for these weights.\n\n"
        f"{_usage(model, repo_id)}\n\n{fingerprint_comment(model)}\n"
    )


def card_title(folder: str | Path) -> str:
    """Return the name under which a model in `folder` appears in its card."""
    return name_source(Path(folder))["name"]


def card_file(folder: str | Path) -> str:
    """Return the file name for a card in `folder`: README.md, unless the user's own README is there."""
    return ModelFiles.in_folder(Path(folder)).card_name()


def dataset_id(name: str) -> str:
    """Return a data set's name in the only form that the Hub accepts in metadata. A valid id is unchanged."""
    if re.fullmatch(r"(?:[\w-]+/)?[\w.-]+", name, re.ASCII):
        return name
    unaccented = "".join(char for char in unicodedata.normalize("NFKD", name) if not unicodedata.combining(char))
    return re.sub(r"[^\w.-]+", "-", unaccented, flags=re.ASCII).strip("-.") or "unnamed"


def _eval_results(split: "SplitSummary") -> list[EvalResult]:
    """Return a split's scores as entries of the card's model index."""
    name = split.source["name"] if split.source else "unnamed"
    return [
        EvalResult(
            task_type="token-classification",
            dataset_type=dataset_id(name),
            dataset_name=escape_controls(name),
            dataset_split=escape_controls(split.name),
            metric_type=metric,
            metric_name=escape_controls(title + describe_types(scores) + f", {context}" * bool(split.by_sentence)),
            metric_config=context,  # by which the Hub tells results of one metric apart
            metric_value=round(float(scores[metric]), 4),
        )
        for context, scores in split.published_scores.items()
        for metric, title in _METRICS.items()
    ]


def _usage(model: Any, model_id: str) -> str:
    """Return a Markdown code block that loads and runs the model, and how to install what it needs."""
    imports, code = _USAGE.get(type(model).__name__, _AUTO_USAGE)
    if is_tagger(model):
        text = example_text(model.config.label_names, model.tokenizer) or "Put your own text here."
        code = code.format(text=json.dumps(text, ensure_ascii=False))
    return f"```python\n{imports}\n\nmodel_id = {json.dumps(model_id)}\n{code}\n```\n\n{_INSTALL}"


def _escape_markdown(value: Any) -> Any:
    """Return a template's value as one line of literal text, unless the template marks it as safe."""
    if hasattr(value, "__html__") or not isinstance(value, str):
        return value
    line = re.sub(r"\s+", " ", escape_controls(value))
    return re.sub(r"[\\`*_\[\]<>|&~#$]", r"\\\g<0>", line)


_TEMPLATES = Environment(
    loader=PackageLoader("hf_lstmcrf", "hub"), finalize=_escape_markdown, trim_blocks=True, keep_trailing_newline=True
)
_TEMPLATES.filters |= {"number": "{:,}".format, "percent": lambda fraction: f"{100 * fraction:.2f}"}


def _render(template: str, model: Any, name: str, metadata: dict[str, Any], **values: Any) -> str:
    """Return a card from a template, which gets `values` and what all cards show."""
    card = _TEMPLATES.get_template(template).render(
        metadata=ModelCardData(library_name="transformers", **metadata).to_yaml(),
        name=name,
        config=model.config,
        usage=_usage(model, name),
        mark=fingerprint_comment(model),
        size=sum(tensor.nbytes for tensor in model.state_dict().values()),
        trainable=model.num_parameters(only_trainable=True),
        **values,
    )
    return with_checksum(card)
