"""The tagger as a transformers model."""

import copy
from collections.abc import Sequence
from typing import Any, Self

import torch
from torch import Tensor, nn
from transformers import PreTrainedConfig
from transformers import initialization as init
from transformers.modeling_outputs import BaseModelOutput, TokenClassifierOutput
from transformers.utils import can_return_tuple, logging

from .batch import DocumentWords, PackedBatch
from .configuration_lstmcrf import LstmCrfConfig
from .context import DocumentContext
from .crf import CRF, ChainScores, best_path, check_label_ids, negative_log_likelihood, probabilities
from .encoder import Encoder, FrozenTable
from .ops import at_least_float32, full_precision
from .pretrained import StrictModel, hub_options, padded_size
from .schemes import IGNORE_INDEX, States, states_of
from .word_ids import UNK_ID

logger = logging.get_logger("transformers.lstmcrf")


class _PreTrainedTagger(StrictModel):
    config_class = LstmCrfConfig
    config: LstmCrfConfig
    encoder: Encoder

    @property
    def _ddp_params_and_buffers_to_ignore(self) -> list[str]:
        # A frozen table is the same on every process, and too large to send at each step.
        return [name for name, _ in self.encoder.vectors.named_buffers("encoder.vectors")]

    def _init_weights(self, module: nn.Module) -> None:
        if module is self.encoder.learned:
            init.zeros_(module.weight)
        elif isinstance(module, nn.Embedding):
            init.normal_(module.weight, std=0.3)
        elif isinstance(module, nn.Linear):
            init.xavier_uniform_(module.weight)
            if module.bias is not None:
                init.zeros_(module.bias)
        elif isinstance(module, nn.LSTM):
            for parameter in module.parameters():
                init.uniform_(parameter, -(module.hidden_size**-0.5), module.hidden_size**-0.5)
        elif isinstance(module, FrozenTable):
            if not getattr(module.weight, "_is_hf_initialized", False):
                module.assign(0.3 * torch.randn(module.weight.shape))
        elif isinstance(module, CRF | DocumentContext):
            for parameter in module.state_dict(keep_vars=True).values():
                init.zeros_(parameter)

    @property
    def base_model(self) -> nn.Module:
        """All but the head."""
        return self.encoder

    def get_input_embeddings(self) -> nn.Module:
        """Give the word vectors."""
        return self.encoder.vectors

    def set_input_embeddings(self, value: nn.Embedding | FrozenTable) -> None:
        """Take the word vectors of an embedding. They train or not as the config says."""
        table = self.encoder.vectors
        vectors = value(torch.arange(value.num_embeddings, device=value.weight.device)).detach()
        if vectors.shape[1] != self.config.vector_size:
            raise ValueError(f"the model takes vectors of {self.config.vector_size} numbers, not {vectors.shape[1]}")
        if isinstance(table, FrozenTable):
            table.assign(vectors)
        else:
            self.encoder.vectors = nn.Embedding.from_pretrained(vectors.to(table.weight), freeze=False)
        self.config.vocab_size = len(vectors)

    def _resize_token_embeddings(
        self, new_num_tokens: int | None, pad_to_multiple_of: int | None = None, mean_resizing: bool = True
    ) -> nn.Module:
        """Cut or grow the table. A new word starts with the unknown word's vector."""
        table = self.encoder.vectors
        ids = torch.arange(padded_size(new_num_tokens or table.num_embeddings, pad_to_multiple_of), device=self.device)
        ids[table.num_embeddings :] = UNK_ID
        self.take_words(ids)
        return table

    def take_words(self, ids: Tensor) -> None:
        """Make the word vectors of `ids`, unchanged and in that order, the whole table."""
        table = self.encoder.vectors
        if isinstance(table, FrozenTable):
            table.weight, table.scale = table.weight[ids], table.scale[ids]
        else:
            table.weight = nn.Parameter(table.weight.detach()[ids], table.weight.requires_grad)
        table.num_embeddings = self.config.vocab_size = len(ids)

    def _encode(
        self,
        vector_ids: Tensor | None,
        char_ids: Tensor | None,
        attention_mask: Tensor | None,
        position_ids: Tensor | None,
        output_hidden_states: bool | None,
    ) -> tuple[PackedBatch, Tensor, tuple[Tensor, ...] | None]:
        if vector_ids is None or (char_ids is None and self.config.char_filters):
            raise ValueError("this model needs vector_ids and char_ids: pass all that its LstmCrfTokenizer returns")
        batch = PackedBatch(vector_ids, char_ids if self.config.char_filters else None, attention_mask, position_ids)
        inputs, *states = self.encoder(batch.vector_ids, batch.char_ids, batch.index, batch.layout)
        wanted = self.config.output_hidden_states if output_hidden_states is None else output_hidden_states
        hidden = tuple(batch.pad(each.to(inputs.dtype)) for each in (inputs[batch.index], *states)) if wanted else None
        return batch, states[-1], hidden


class LstmCrfModel(_PreTrainedTagger):
    """The tagger without its head: one vector a word, in context."""

    _keys_to_ignore_on_load_unexpected = [r"^classifier\.", r"^crf\.", r"^context\."]

    def __init__(self, config: LstmCrfConfig) -> None:
        super().__init__(config)
        self.encoder = Encoder(config)
        self.post_init()

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        vector_ids: Tensor | None = None,
        char_ids: Tensor | None = None,
        position_ids: Tensor | None = None,
        output_hidden_states: bool | None = None,
        **kwargs: Any,
    ) -> BaseModelOutput:
        """Take the inputs of `LstmCrfForTokenClassification`, and give the last layer's states."""
        batch, states, hidden = self._encode(vector_ids, char_ids, attention_mask, position_ids, output_hidden_states)
        return BaseModelOutput(last_hidden_state=batch.pad(states.to(self.dtype)), hidden_states=hidden)


class LstmCrfForTokenClassification(_PreTrainedTagger):
    """Word vectors and characters, a BiLSTM, and a CRF (Lample et al., 2016; Ma and Hovy, 2016)."""

    _keep_in_fp32_modules_strict = ["crf", "classifier", "context"]

    def __init__(self, config: LstmCrfConfig) -> None:
        super().__init__(config)
        self.encoder = Encoder(config)
        # Room for two states a label, whatever the names: scripts often set those only after building the model.
        self.classifier = nn.Linear(2 * config.hidden_size, 2 * config.num_labels)
        self.crf = CRF(2 * config.num_labels)
        self.context = DocumentContext(config.num_labels, config.context_size) if config.context_size else None
        self.post_init()

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Self:
        """Load a tagger. If it is asked for with other labels than it was saved with, they go through `set_labels`."""
        name, config = pretrained_model_name_or_path, kwargs.get("config")
        asked = {key: kwargs.pop(key) for key in ("num_labels", "label2id", "id2label") if key in kwargs}
        if name is None or not (asked or isinstance(config, PreTrainedConfig)):
            return super().from_pretrained(name, *args, **kwargs, **asked)

        saved = cls.config_class.from_pretrained(name, **hub_options(kwargs))
        config = copy.deepcopy(config if isinstance(config, PreTrainedConfig) else saved)
        config.update({key: value for key, value in asked.items() if value})
        wanted, config.id2label = config.id2label, saved.id2label
        if not isinstance(kwargs.get("config"), PreTrainedConfig):
            config.update({key: kwargs.pop(key) for key in list(kwargs) if key != "dtype" and hasattr(config, key)})
        if saved.architectures == [LstmCrfModel.__name__]:
            kwargs["new_modules"], config.context_size = ("classifier.", "crf."), 0
        loaded: Any = super().from_pretrained(name, *args, **{**kwargs, "config": config})
        (loaded[0] if isinstance(loaded, tuple) else loaded).set_labels([wanted[n] for n in sorted(wanted)])
        return loaded

    def set_labels(self, labels: Sequence[str]) -> None:
        """Grow, shrink or reorder the head for `labels`. A label that the model has keeps its weights.

        Call it before making an optimiser. To rename labels, assign to `config.id2label` instead. Document context is
        for the old labels, and so is removed.
        """
        if not labels or len(set(labels)) != len(labels):
            raise ValueError(f"the labels must be one or more distinct names, not {list(labels)}")
        old = self.config.label_names
        is_unnamed = old == tuple(f"LABEL_{number}" for number in range(len(labels)))
        if tuple(labels) != old and not is_unnamed:
            self.classifier, self.crf = relabel(self.classifier, self.crf, self.states, old, labels)
            self.config.trained_labels = None
            self.set_context(None)
            if untrained := [str(label) for label in labels if label not in old]:
                logger.warning(f"These labels are new to the model and need training: {', '.join(untrained)}")
        self.config.id2label = dict(enumerate(labels))

    def set_context(self, context: DocumentContext | None) -> None:
        """Take a network for document context, or have none."""
        self.context, self.config.context_size = context, 0 if context is None else len(context.hidden_bias)

    @property
    def states(self) -> States:
        """The chain's states: those that the head trained with, else those of the config's labels."""
        count, room, trained = len(self.config.id2label), self.crf.num_tags // 2, self.config.trained_labels or ()
        if count != room:
            raise ValueError(f"the config has {count} labels, but the head {room}: use set_labels")
        return states_of(tuple(trained) if len(trained) == count else self.config.label_names)

    def head(self) -> tuple[Tensor, Tensor, ChainScores]:
        """Give the weight and the bias that turn the encoder's last states into emissions, and the chain for those."""
        legal, crf, classifier = self.states.legal, self.crf, self.classifier
        used = len(legal) - 1
        scores = crf.start_transitions[:used], crf.transitions[:used, :used], crf.end_transitions[:used]
        weight, bias, *chain = map(at_least_float32, (classifier.weight[:used], classifier.bias[:used], *scores))
        return weight, bias, ChainScores._make([*chain, legal])

    def in_context(self, emissions: Tensor, chain: ChainScores, words: DocumentWords) -> Tensor:
        """Give emissions `(words, states)` as their documents change them."""
        if self.context is None or not words.in_company().any():
            return emissions
        with torch.no_grad():
            marginals = probabilities(emissions, chain, words.layout)[0]
        return self.context(emissions, marginals, self.states, words)

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        vector_ids: Tensor | None = None,
        char_ids: Tensor | None = None,
        position_ids: Tensor | None = None,
        labels: Tensor | None = None,
        document_ids: Tensor | None = None,
        output_hidden_states: bool | None = None,
        **kwargs: Any,
    ) -> TokenClassifierOutput:
        """Tag a batch from `LstmCrfTokenizer`.

        Args:
            input_ids: Not read: the words are `vector_ids` `(batch, length)` and `char_ids` `(batch, length, 20)`.
            attention_mask: 0 for positions to skip, wherever they stand.
            position_ids: For rows that hold several sentences: a 0 starts a new one.
            labels: Label ids, with -100 for a word whose label is unknown.
            document_ids: The sentences of a row with the same id form a document. Training does not read them.
            kwargs: `loss_only=True` leaves out the logits, which a training step does not need.

        Returns:
            `loss`, the CRF's negative log-likelihood per labelled word, and `logits`, the log of each label's
            probability. Where the best path's label is not the likeliest at its word, it is lifted just above that
            one, so that an argmax gives the best path.
        """
        batch, last, hidden = self._encode(vector_ids, char_ids, attention_mask, position_ids, output_hidden_states)
        if self.training and labels is not None:
            self.config.trained_labels = list(self.config.label_names)
        states, layout = self.states, batch.layout
        weight, bias, chain = self.head()
        with full_precision(last):
            emissions = nn.functional.linear(at_least_float32(self.encoder.drop(last)), weight, bias)
        if self.context is not None and document_ids is not None and len(last) and not self.training:
            emissions = self.in_context(emissions, chain, batch.words(document_ids))

        loss = None
        if labels is not None:
            gold = batch.take(labels)
            check_label_ids(gold, self.config.num_labels)
            losses = negative_log_likelihood(emissions, chain, layout, states.mend(gold, layout.offsets), states.labels)
            # Trainer counts the labels of all the batches and processes that make one update.
            count = kwargs.get("num_items_in_batch")
            loss = losses.sum() / torch.as_tensor((gold != IGNORE_INDEX).sum() if count is None else count).clamp_min(1)

        if kwargs.get("loss_only"):
            return TokenClassifierOutput(loss=loss, hidden_states=hidden)

        owners = torch.as_tensor(states.labels, device=emissions.device)
        best = owners[best_path(emissions, chain, layout), None]
        marginals = probabilities(emissions, chain, layout, temperature=self.config.temperature)[0]
        logits = marginals.new_zeros(len(best), self.config.num_labels).index_add(1, owners, marginals)
        logits = logits.clamp_min(1e-30).log()
        rival = logits.scatter(1, best, -torch.inf).amax(1, keepdim=True)
        logits = logits.scatter(1, best, torch.maximum(logits.gather(1, best), rival + 1e-3))
        return TokenClassifierOutput(loss=loss, logits=batch.pad(logits), hidden_states=hidden)


# Carrying a trained head over to another set of labels.


def _keys(states: States, labels: Sequence[str]) -> list[tuple[str, bool]]:
    """Know each state by its label's present name, and by whether it is that label's closing twin."""
    return [(labels[label], state >= len(labels)) for state, label in enumerate(states.labels)]


@torch.no_grad()
def relabel(
    classifier: nn.Linear, crf: CRF, states: States, old: Sequence[str], new: Sequence[str]
) -> tuple[nn.Linear, CRF]:
    """Give a head for the labels `new`, in which the scores of and between labels that `old` has too are kept."""
    before, after = _keys(states, old), _keys(states_of(tuple(new)), new)
    kept = [name for name in after if name in before]
    source, target = (torch.tensor([names.index(name) for name in kept], dtype=torch.long) for names in (before, after))

    new_classifier = nn.Linear(classifier.in_features, 2 * len(new)).to(classifier.weight)
    new_crf = CRF(2 * len(new)).to(crf.transitions)
    for fresh, trained in (
        (new_classifier.weight, classifier.weight),
        (new_classifier.bias, classifier.bias),
        (new_crf.start_transitions, crf.start_transitions),
        (new_crf.end_transitions, crf.end_transitions),
    ):
        fresh[target] = trained[source]
    new_crf.transitions[target[:, None], target] = crf.transitions[source[:, None], source]
    return new_classifier, new_crf
