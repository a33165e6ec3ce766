"""What the tagger and the word vectors share as Hub models: a format version, and loading that is whole or fails."""

from typing import Any, Self

from safetensors import SafetensorError
from transformers import PreTrainedConfig, PreTrainedModel

FORMAT_VERSION = 1


class VersionedConfig(PreTrainedConfig):
    """A config that refuses another kind of model, and a format newer than this code."""

    format_version: int = FORMAT_VERSION

    def __post_init__(self, **kwargs: Any) -> None:
        found = kwargs.get("model_type", self.model_type)
        if found != self.model_type:
            raise ValueError(f"this is a model of type {found!r}, but one of type {self.model_type!r} is needed")
        if self.format_version > FORMAT_VERSION:
            raise ValueError(
                f"this model has format {self.format_version}, newer than the format {FORMAT_VERSION} that this "
                "version of hf-lstmcrf reads; upgrade hf-lstmcrf"
            )
        super().__post_init__(**kwargs)


class WholeModel(PreTrainedModel):
    """A model that never comes back from a damaged folder with random weights."""

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Self:
        """Load as `PreTrainedModel` does, but raise `OSError` for weights that are cut short, missing or misshapen."""
        name, wants_info = pretrained_model_name_or_path, kwargs.pop("output_loading_info", False)
        kwargs["ignore_mismatched_sizes"] = True  # reported below, in one line
        try:
            model, info = super().from_pretrained(name, *args, output_loading_info=True, **kwargs)
        except SafetensorError as error:
            raise OSError(f"{name}: the weights file is cut short or damaged ({error})") from error
        if lacking := sorted({*info["missing_keys"], *(key for key, *_ in info["mismatched_keys"])}):
            raise OSError(f"{name}: these weights are missing or do not fit the config: {', '.join(lacking)}")
        return (model, info) if wants_info else model  # type: ignore[return-value]
