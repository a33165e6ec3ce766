"""Which files of a folder or a Hub repository belong to a model, and which are the user's."""

import filecmp
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from zlib import crc32

from ..models.pretrained import fingerprint
from ..models.word_ids import CUTS_KEY, SUBWORDS_NAME

CONFIG_NAME, PLOT_NAME = "config.json", "training.svg"
# A card takes the first of these names that none of the user's files has.
CARD_NAMES = ("README.md", "model_card.md", "lstmcrf_model_card.md")
CARD_MARK = "<!-- hf-lstmcrf wrote this card for the weights "

# The modules that transformers loads as remote code, by model type. A model's other code is what they import.
# Only vectors saved by 0.2.0 or earlier have configuration_skipgram.py, which has to be recognised to be replaced.
ENTRY_MODULES = {
    "lstmcrf": {"configuration_lstmcrf.py", "modeling_lstmcrf.py", "tokenization_lstmcrf.py"},
    "skipgram": {"configuration_skipgram.py", "modeling_skipgram.py"},
}
PACKAGE_CODE = Path(__file__).parents[1] / "models"

_WEIGHTS = re.compile(r"(model(-\d{5}-of-\d{5})?\.safetensors|pytorch_model(-\d{5}-of-\d{5})?\.bin)(\.index\.json)?")
_VARIANT = re.compile(r"model\.[\w-]+\.safetensors|model\.safetensors\.index\.\w+\.json")
_CHECKSUM = re.compile(r"<!-- text checksum (\w+) -->")
# Our tokenizer never writes these files, but transformers would load leftover copies into it.
_LEGACY_TOKENIZER = {"special_tokens_map.json", "added_tokens.json"}
_TOKENIZER = {"tokenizer.json", "tokenizer_config.json", SUBWORDS_NAME, *_LEGACY_TOKENIZER}
_EXPORT_PACKAGE = "lstmcrf_inputs"
_EXPORT = {
    "model.onnx",
    f"{_EXPORT_PACKAGE}/{SUBWORDS_NAME}",
    f"{_EXPORT_PACKAGE}/__init__.py",
    f"{_EXPORT_PACKAGE}/requirements.txt",
    f"{_EXPORT_PACKAGE}/splitter.py",
    f"{_EXPORT_PACKAGE}/{CUTS_KEY}.json",
}
_PLOT_MARK = "<title>Training loss"


def fingerprint_comment(model: Any) -> str:
    """Return the comment that ties a card to the model's present weights and labels."""
    return f"{CARD_MARK}{fingerprint(model)} -->"


def with_checksum(card: str) -> str:
    """Return a card's text followed by its checksum, by which the user's edits are recognised later."""
    return f"{card}<!-- text checksum {_checksum(card)} -->\n"


def _checksum(card: str) -> str:
    return f"{crc32(''.join(_CHECKSUM.sub('', card).split()).encode(errors='replace')):08x}"


@dataclass(frozen=True)
class ModelFiles:
    """The files of a folder or a repository.

    Attributes:
        names: Their relative paths, with forward slashes.
        locate: Returns the local path for a name. For a repository, it downloads the file.
    """

    names: set[str]
    locate: Callable[[str], str | Path]

    @classmethod
    def in_folder(cls, folder: Path) -> Self:
        """List a folder, which need not exist. The user's subfolders are not entered."""
        paths = [*folder.glob("*"), *folder.glob(f"{_EXPORT_PACKAGE}/*")]
        return cls({path.relative_to(folder).as_posix() for path in paths if path.is_file()}, folder.joinpath)

    def read(self, name: str) -> str:
        """Return a file's text, or "" if there is no such file."""
        return Path(self.locate(name)).read_text("utf-8", "replace") if name in self.names else ""

    def model_type(self) -> str | None:
        """Return the config's model type. A damaged config may still name it, and its model can then be replaced."""
        match = re.search(r'"model_type":\s*"([^"]*)"', self.read(CONFIG_NAME))
        return match[1] if match else None

    def cards(self) -> dict[str, str]:
        """Return the text of each card that hf-lstmcrf wrote, by file name."""
        return {name: text for name in CARD_NAMES if CARD_MARK in (text := self.read(name))}

    def edited_cards(self) -> dict[str, str]:
        """Return the checksum of each card that was changed after hf-lstmcrf wrote it, by file name."""
        cards = {name: (_CHECKSUM.search(text), _checksum(text)) for name, text in self.cards().items()}
        return {name: checksum for name, (written, checksum) in cards.items() if written and written[1] != checksum}

    def card_name(self) -> str:
        """Return a name for a card that overwrites nothing of the user's."""
        is_free = (name for name in CARD_NAMES if CARD_MARK in (text := self.read(name)) or not text.strip())
        return next(is_free, CARD_NAMES[-1])

    def code(self, entry_modules: Iterable[str] | None = None) -> set[str]:
        """Return the remote-code files here: `entry_modules`, by default all, and their transitive imports."""
        pending = list(set().union(*ENTRY_MODULES.values()) if entry_modules is None else entry_modules)
        modules = set()
        while pending:
            if (name := pending.pop()) in self.names and name not in modules:
                modules.add(name)
                pending += [f"{module}.py" for module in re.findall(r"(?m)^\s*from \.(\w+) import", self.read(name))]
        return modules

    def conflicts(self, new: "ModelFiles") -> list[str]:
        """Return the user's files that `new` would overwrite, such as a script of theirs that is named `crf.py`."""
        shared = self.names & new.names
        scripts = (shared & {path.name for path in PACKAGE_CODE.glob("*.py")}) - self.code()
        plots = ({PLOT_NAME} & shared) - self._plots()
        strays = (
            set() if self.model_type() else {name for name in shared if name == CONFIG_NAME or _WEIGHTS.fullmatch(name)}
        )
        return sorted(plots | strays | {name for name in scripts if self.read(name) != new.read(name)})

    def stale(self, new: "ModelFiles", model: Any = None) -> set[str]:
        """Return the files of an earlier model that `new` neither overwrites nor needs.

        Args:
            new: The files being saved: a model, a tokenizer, or both.
            model: The model being saved.
                If a card here matches its fingerprint, the loss plot is kept, and so is the card unless `new` has one.
        """
        stale = set()
        if CONFIG_NAME in new.names:
            stale |= self.code()
        elif new.code():  # a tokenizer alone
            stale |= self.code() - self.code(ENTRY_MODULES["skipgram"])
        has_model = self.model_type() is not None  # without one, files with the usual names are the user's
        if "tokenizer.json" in new.names or (has_model and new.model_type() == "lstmcrf"):
            stale |= _LEGACY_TOKENIZER
        if "tokenizer.json" in new.names:
            stale.add(SUBWORDS_NAME)
        if new.model_type() and self.model_type() not in (None, new.model_type()):
            # The new tagger's tokenizer may have been saved first.
            is_ours = new.model_type() == "lstmcrf" and "LstmCrfTokenizer" in self.read("tokenizer_config.json")
            stale |= set() if is_ours else _TOKENIZER
        # New weights make the old weights, their export and their card stale.
        if "model.onnx" in new.names or any(map(_WEIGHTS.fullmatch, new.names)):
            stale |= {*filter(_WEIGHTS.fullmatch, self.names), "training_args.bin"} if has_model else set()
            variants = set(filter(_VARIANT.fullmatch, self.names))  # such as model.fp16.safetensors
            if variants and has_model and not self._has_weights_of(new):
                stale |= variants
            if f"{_EXPORT_PACKAGE}/__init__.py" in self.names:  # else model.onnx is the user's own
                stale |= _EXPORT
            cards = self.cards()
            if model is None or not cards or fingerprint_comment(model) not in "".join(cards.values()):
                stale |= cards.keys() | self._plots()
            elif new.cards():
                stale |= cards.keys()
        return (stale & self.names) - new.names

    def _has_weights_of(self, new: "ModelFiles") -> bool:
        """Return whether `new` has every weight file that is here, unchanged."""
        weights = filter(_WEIGHTS.fullmatch, self.names)
        return all(name in new.names and filecmp.cmp(self.locate(name), new.locate(name), False) for name in weights)

    def _plots(self) -> set[str]:
        """Return `{PLOT_NAME}` if that file is a loss plot that hf-lstmcrf wrote, and else nothing."""
        return {PLOT_NAME} if _PLOT_MARK in self.read(PLOT_NAME) else set()
