"""The tagger as a transformers model."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from transformers import PreTrainedConfig
from transformers import initialization as init
from transformers.modeling_outputs import BaseModelOutput, TokenClassifierOutput
from transformers.utils import can_return_tuple, logging

from .batch import PackedBatch, Packing, Padding, has_other_sentences
from .configuration_lstmcrf import LstmCrfConfig
from .crf import CRF, ChainScores, best_path, check_label_ids, negative_log_likelihood, probabilities
from .encoder import DocumentContext, Encoder, FrozenTable, quantize_rows
from .ops import at_least_float32, full_precision
from .pretrained import StrictModel, hub_options, padded_size
from .saved_format import check_label_count
from .schemes import IGNORE_INDEX, OUTSIDE, States, states_of
from .word_ids import PIECE_WIDTH, UNK_ID, check_vocabulary

logger = logging.get_logger("transformers.lstmcrf")


class LstmCrfPreTrainedModel(StrictModel):
    """What the tagger shares with its headless form: initialisation, the vocabulary and the packing of inputs."""

    config_class = LstmCrfConfig
    config: LstmCrfConfig
    encoder: Encoder
    _known_tokenizer: Any = None

    @property
    def _ddp_params_and_buffers_to_ignore(self) -> list[str]:
        # A frozen table is the same in every process, and too large to broadcast at each step.
        return [name for name, _ in self.encoder.named_buffers("encoder")]

    def _init_weights(self, module: nn.Module) -> None:
        # The functions of `init` leave loaded weights alone.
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
            if not (module.scale.is_meta or module.scale.any()):  # drawing a table takes longer than loading one
                weight, scale = quantize_rows(0.3 * torch.randn(module.weight.shape))
                init.copy_(module.weight, weight)
                init.copy_(module.scale, scale)
        elif isinstance(module, CRF | DocumentContext):
            for tensor in module.state_dict(keep_vars=True).values():
                init.zeros_(tensor)

    @property
    def base_model(self) -> nn.Module:
        """The encoder: everything but the head."""
        return self.encoder

    @property
    def tokenizer(self) -> Any:
        """The tokenizer that the model was built or trained with, or None. Assigning one records its vocabulary."""
        return self._known_tokenizer

    @tokenizer.setter
    def tokenizer(self, tokenizer: Any) -> None:
        self._known_tokenizer = tokenizer
        if hasattr(tokenizer, "vocab_hash"):  # a tokenizer that was loaded as remote code is of another class
            self.config.vocab_hash = tokenizer.vocab_hash()

    def check_tokenizer(self, tokenizer: Any) -> None:
        """Check that an `LstmCrfTokenizer` gives the ids that the word vectors were made for.

        Raises:
            ValueError: If it is another model's tokenizer, or has been edited.
        """
        vectors = self.encoder.vectors.weight.detach()
        check_vocabulary(tokenizer.backend_tokenizer, tokenizer.subword_tokenizers, vars(self.config), vectors)

    def get_input_embeddings(self) -> nn.Module:
        """Return the table of word vectors."""
        return self.encoder.vectors

    def set_input_embeddings(self, value: nn.Embedding | FrozenTable) -> None:
        """Copy the word vectors of an embedding. `config.train_vectors` still says whether they are trained.

        Raises:
            ValueError: If their dimension is not `config.vector_size`.
        """
        table = self.encoder.vectors
        vectors = value(torch.arange(value.num_embeddings, device=value.weight.device)).detach()
        if vectors.shape[1] != self.config.vector_size:
            raise ValueError(f"the model takes vectors of {self.config.vector_size} numbers, not {vectors.shape[1]}")
        if isinstance(table, FrozenTable):
            table.assign(vectors)
        else:
            self.encoder.vectors = nn.Embedding.from_pretrained(vectors.to(table.weight), freeze=False)
        self.config.vocab_size, self.config.vocab_hash = len(vectors), None

    def resize_token_embeddings(
        self, new_num_tokens: int | None = None, pad_to_multiple_of: int | None = None, mean_resizing: bool = True
    ) -> nn.Module:
        """Shrink or grow the table of word vectors.

        Args:
            new_num_tokens: The new number of rows. None keeps the present number.
            pad_to_multiple_of: Round that number up to a multiple of this.
            mean_resizing: Ignored: a new row is a copy of the unknown word's vector.

        Returns:
            The table.
        """
        table, vocab_hash = self.encoder.vectors, self.config.vocab_hash
        old_size = table.num_embeddings
        ids = torch.arange(padded_size(new_num_tokens or old_size, pad_to_multiple_of), device=table.weight.device)
        ids[old_size:] = UNK_ID
        if len(ids) != old_size:
            self.select_vocabulary_rows(ids)
        if len(ids) >= old_size:  # every word has kept its id
            self.config.vocab_hash = vocab_hash
        return table

    def select_vocabulary_rows(self, ids: Tensor) -> None:
        """Make the word vectors of `ids` `(new vocabulary size,)`, unchanged and in that order, the whole table."""
        table = self.encoder.vectors
        if isinstance(table, FrozenTable):
            table.weight, table.scale = table.weight[ids], table.scale[ids]
        else:
            table.weight = nn.Parameter(table.weight.detach()[ids], table.weight.requires_grad)
        table.num_embeddings = self.config.vocab_size = len(ids)
        self.config.vocab_hash = None

    def _pack(
        self,
        vector_ids: Tensor | None,
        char_ids: Tensor | None,
        attention_mask: Tensor | None,
        position_ids: Tensor | None,
        piece_ids: Tensor | None,
        document_ids: Tensor | None = None,
    ) -> tuple[PackedBatch, Padding]:
        """Return the inputs of `forward` as a packed batch, and the padding to restore in its outputs."""
        if vector_ids is None or (char_ids is None and self.config.char_filters):
            raise ValueError("this model needs vector_ids and char_ids: pass all that its LstmCrfTokenizer returns")
        if vector_ids.is_mps:
            logger.warning_once("The tagger's kernels do not run on MPS: pass device='cpu' or use_cpu=True")
        padding, char_ids = Padding(vector_ids.shape, attention_mask), char_ids if self.config.char_filters else None
        pieces, width = None, self.config.subword_sources * PIECE_WIDTH
        if width and piece_ids is None:
            raise ValueError("this model needs piece_ids: pass all that its own LstmCrfTokenizer returns")
        if width and piece_ids is not None:
            # An empty text's list has no last axis.
            piece_ids = piece_ids if piece_ids.numel() else piece_ids.reshape(*padding.shape, width)
            pieces = padding.unpad("piece_ids", piece_ids, width)
        return PackedBatch.from_padded(padding, vector_ids, char_ids, position_ids, document_ids, pieces), padding

    def _hidden_states(
        self, outputs: list[Tensor], batch: PackedBatch, padding: Padding, requested: bool | None
    ) -> tuple[Tensor, ...] | None:
        """Return the encoder's outputs as padded tensors, if the call or the config asks for them."""
        if not (self.config.output_hidden_states if requested is None else requested):
            return None
        embeddings, *layers = outputs
        return tuple(padding.pad(states.to(embeddings.dtype)) for states in (embeddings[batch.index], *layers))


class LstmCrfModel(LstmCrfPreTrainedModel):
    """The tagger without its head: one contextual vector a word."""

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
        piece_ids: Tensor | None = None,
        **kwargs: Any,
    ) -> BaseModelOutput:
        """Encode a batch. The arguments are those of `LstmCrfForTokenClassification.forward`.

        Returns:
            `last_hidden_state` `(batch, length, 2 * hidden_size)`, with zeros at masked positions.
        """
        batch, padding = self._pack(vector_ids, char_ids, attention_mask, position_ids, piece_ids)
        outputs = self.encoder(batch)
        return BaseModelOutput(
            last_hidden_state=padding.pad(outputs[-1].to(outputs[0].dtype)),
            hidden_states=self._hidden_states(outputs, batch, padding, output_hidden_states),
        )


@dataclass
class _TrainingRecord:
    """What training has changed since the model was loaded. DataParallel's replicas share this object with the model.

    The context network and the temperature are fitted to particular weights, so a training step makes them stale.
    """

    labels: tuple[str, ...] | None = None
    context_is_stale: bool = False
    stale_temperature: float | None = None
    has_warned: bool = False


class LstmCrfForTokenClassification(LstmCrfPreTrainedModel):
    """Word vectors and a character CNN, a BiLSTM, and a CRF (Lample et al., 2016; Ma and Hovy, 2016).

    After a training step, document context and the temperature are neither used nor saved until they are set again.

    Args:
        config: The model's shape and labels.
    """

    _keep_in_fp32_modules_strict = ["crf", "classifier", "context"]

    def __init__(self, config: LstmCrfConfig) -> None:
        super().__init__(config)
        self.encoder = Encoder(config)
        self.classifier, self.crf = self._new_head(config.num_labels)
        self.context = DocumentContext(config.num_labels, config.context_size) if config.context_size else None
        self._record = _TrainingRecord()
        self.register_state_dict_post_hook(_omit_stale_context)
        self.register_load_state_dict_post_hook(_accept_omitted_context)
        self.post_init()

    def _new_head(self, num_labels: int) -> tuple[nn.Linear, CRF]:
        # Two states a label, whatever the names: scripts often set those only after building the model.
        return nn.Linear(2 * self.config.hidden_size, 2 * num_labels), CRF(2 * num_labels)

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Self:
        """Load a tagger from a folder or a Hub repository. The arguments are those of transformers.

        Labels that differ from the saved ones, in `id2label`, `label2id`, `num_labels` or `config`, go through
        `set_labels`.

        Returns:
            The model, in evaluation mode.

        Raises:
            OSError: If a file is missing or damaged, or the weights do not fit the config.
            ValueError: If the config is invalid, or is that of another kind of model.
        """
        name, config = pretrained_model_name_or_path, kwargs.get("config")
        has_config = isinstance(config, PreTrainedConfig)
        label_options = {key: kwargs.pop(key) for key in ("num_labels", "label2id", "id2label") if key in kwargs}
        if name is None or not (label_options or has_config):
            return super().from_pretrained(name, *args, **kwargs, **label_options)

        # Load with the saved labels, then change them.
        saved = cls.config_class.from_pretrained(name, **hub_options(kwargs))
        config = copy.deepcopy(kwargs["config"] if has_config else saved)
        config.update({key: value for key, value in label_options.items() if value})
        id2label, config.id2label = config.id2label, saved.id2label
        if not has_config:
            config.update({key: kwargs.pop(key) for key in list(kwargs) if key != "dtype" and hasattr(config, key)})
        if saved.architectures == [LstmCrfModel.__name__]:
            kwargs["new_modules"], config.context_size = ("classifier.", "crf."), 0
            config.temperature, config.trained_labels = 1.0, None
        loaded: Any = super().from_pretrained(name, *args, **{**kwargs, "config": config})
        (loaded[0] if isinstance(loaded, tuple) else loaded).set_labels([id2label[i] for i in sorted(id2label)])
        return loaded

    def save_pretrained(self, save_directory: str | PathLike, *args: Any, **kwargs: Any) -> None:
        """Save the model, without a stale context network or temperature. The arguments are those of transformers.

        Raises:
            ValueError: If the head does not fit the labels, so that the folder would not load.
        """
        self._check_head()
        config, record = self.config, self._record
        if record.labels is not None:
            config.trained_labels = list(record.labels)
        in_memory = config.context_size, config.temperature
        to_save = config.context_size if self.has_context else 0, self.temperature
        if to_save != in_memory and not record.has_warned:
            record.has_warned = True
            logger.warning(
                "Document context and the temperature, which were fitted before this training, are left out of the "
                "save. LstmCrfTrainer sets both again when training ends."
            )
        # The model itself keeps both: only one process saves, and all must go on with the same buffers.
        config.context_size, config.temperature = to_save
        try:
            super().save_pretrained(save_directory, *args, **kwargs)
        finally:
            config.context_size, config.temperature = in_memory

    def set_labels(self, labels: Sequence[str]) -> None:
        """Grow, shrink or reorder the head. A label that the model already has keeps its weights and transitions.

        Call it before creating an optimiser. Document context is specific to the old labels, and is removed. To
        rename labels, assign to `config.id2label` instead.

        Args:
            labels: The new labels, in the order of their ids.

        Raises:
            ValueError: If the labels are not distinct, or there are none or more than `MAX_LABELS`.
        """
        check_label_count(len(labels))
        if not labels or len(set(labels)) != len(labels):
            raise ValueError(f"the labels must be one or more distinct names, not {list(labels)}")
        old_labels = self.config.label_names if self._head_fits() else ()
        if old_labels not in (tuple(labels), tuple(f"LABEL_{index}" for index in range(len(labels)))):
            classifier, crf = self._new_head(len(labels))
            classifier, crf = classifier.to(self.crf.transitions), crf.to(self.crf.transitions)
            if old_labels:
                self._copy_head(classifier, crf, labels)
            self.classifier, self.crf = classifier, crf
            self.config.trained_labels = self._record.labels = None
            self.set_context(None)
            if untrained := [repr(str(label))[1:-1] for label in labels if label not in old_labels]:  # escaped
                logger.warning(f"These labels are new to the model and need training: {', '.join(untrained)}")
        self.config.id2label = dict(enumerate(labels))

    @torch.no_grad()
    def _copy_head(self, classifier: nn.Linear, crf: CRF, labels: Sequence[str]) -> None:
        """Copy the scores of, and between, the states that this head shares with a new head for `labels`."""
        old, new = self.states.by_label(self.config.label_names), states_of(tuple(labels)).by_label(labels)
        shared = [key for key in new if key in old]
        source, target = (torch.tensor([states[key] for key in shared], dtype=torch.long) for states in (old, new))
        classifier.weight[target] = self.classifier.weight[source]
        classifier.bias[target] = self.classifier.bias[source]
        crf.start_transitions[target] = self.crf.start_transitions[source]
        crf.end_transitions[target] = self.crf.end_transitions[source]
        crf.transitions[target[:, None], target] = self.crf.transitions[source[:, None], source]

    def set_context(self, context: DocumentContext | None) -> None:
        """Use a context network that was fitted to, or validated with, the present weights.

        Args:
            context: The network, or None to remove it.
        """
        self.context, self.config.context_size = context, 0 if context is None else len(context.hidden_bias)
        self._record.context_is_stale = False

    def set_temperature(self, temperature: float) -> None:
        """Use a temperature that was fitted to the present weights.

        Args:
            temperature: What the scores are divided by before they become probabilities.
        """
        self.config.temperature, self._record.stale_temperature = temperature, None

    @property
    def has_context(self) -> bool:
        """Whether there is a context network, and no training step has been taken since it was set."""
        return self.context is not None and not self._record.context_is_stale

    @property
    def temperature(self) -> float:
        """The config's temperature, or 1 if a training step has been taken since it was set."""
        temperature = self.config.temperature
        return 1.0 if temperature == self._record.stale_temperature else temperature

    @property
    def states(self) -> States:
        """The CRF's states: those that the head was trained with, or else those of the config's labels."""
        self._check_head()
        trained = self._record.labels or self.config.trained_labels or ()
        return states_of(tuple(trained) if 2 * len(trained) == self.crf.num_tags else self.config.label_names)

    def _head_fits(self) -> bool:
        config, classifier = self.config, self.classifier
        max_states = 2 * len(config.id2label)
        if getattr(classifier, "bias", None) is None or self.crf.num_tags != max_states:
            return False
        return classifier.weight.shape == (max_states, 2 * config.hidden_size)

    def _check_head(self) -> None:
        if not self._head_fits():
            raise ValueError(
                f"the classifier and the CRF do not fit the config's {len(self.config.id2label)} labels, which need "
                "two outputs each: to change the labels, use set_labels"
            )

    def head(self) -> tuple[Tensor, Tensor, ChainScores]:
        """Return the classifier's weight `(states, 2 * hidden_size)` and bias `(states,)`, and the CRF's scores."""
        legal, crf, classifier = self.states.legal, self.crf, self.classifier
        count = len(legal) - 1
        scores = crf.start_transitions[:count], crf.transitions[:count, :count], crf.end_transitions[:count]
        weight, bias, *chain = map(at_least_float32, (classifier.weight[:count], classifier.bias[:count], *scores))
        return weight, bias, ChainScores._make([*chain, legal])

    def emissions(
        self, batch: PackedBatch, *, quantized: bool = False, fused: bool = True
    ) -> tuple[Tensor, ChainScores, list[Tensor]]:
        """Run the encoder and the classifier, sentence by sentence.

        Args:
            batch: The sentences.
            quantized: Whether the LSTM kernel may multiply in int16.
            fused: Apply the classifier inside the last layer, whose states then get no dropout and are not returned.

        Returns:
            The emissions `(words, states)`, the CRF's scores, and the encoder's outputs.
        """
        weight, bias, chain = self.head()
        outputs = self.encoder(batch, quantized, weight if fused else None)
        if fused:
            return outputs.pop().add_(bias), chain, outputs
        with full_precision(weight):
            return nn.functional.linear(at_least_float32(self.encoder.drop(outputs[-1])), weight, bias), chain, outputs

    def apply_context(self, emissions: Tensor, chain: ChainScores, batch: PackedBatch) -> Tensor:
        """Return `emissions` `(words, states)` adjusted by the documents of `batch`, if the model has context."""
        if batch.documents is None or not (self.has_context and has_other_sentences(batch.documents).any()):
            return emissions
        assert self.context is not None
        with torch.no_grad():
            marginals = probabilities(emissions, chain, batch.layout)[0]
        return self.context(emissions, marginals, self.states, batch)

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
        piece_ids: Tensor | None = None,
        **kwargs: Any,
    ) -> TokenClassifierOutput:
        """Tag a batch from `LstmCrfTokenizer`. Every tensor is `(batch, length)` unless another shape is given.

        Args:
            input_ids: Not read. The words are `vector_ids` and `char_ids`.
            attention_mask: 0 for positions to skip, wherever they stand.
            vector_ids: Each word's row in the table of word vectors.
            char_ids: `(batch, length, 20)`, each word's shape and characters.
            position_ids: For rows that hold several sentences: a 0 starts a new one.
            labels: Label ids, with -100 for a word whose label is unknown.
            document_ids: The sentences of a row with the same id form a document. Training does not read them.
            output_hidden_states: Whether to return the embeddings and each layer's states too.
            piece_ids: `(batch, length, 12 * subword_sources)`, each word's pieces, for a model with subword vectors.
            **kwargs: `loss_only=True` leaves out the logits, which a training step does not need.
                `num_known_labels` `(batch, length)` says for each sentence, at each of its words, how many of the
                first labels it was labelled for: its O may stand for any later label.

        Returns:
            `loss`, the CRF's negative log-likelihood per labelled word, and `logits` `(batch, length, labels)`, the
            log-marginals. Where the Viterbi path's label is not the likeliest at its word, its logit is raised just
            above the largest, so that an argmax gives the Viterbi path.

        Raises:
            ValueError: If an input is missing, has the wrong shape or is not integer, a label id is out of range, or
                the head does not fit the labels.
        """
        if self.training:
            self._note_training_step(has_labels=labels is not None)
        document_ids = document_ids if self.has_context and not self.training else None
        batch, padding = self._pack(vector_ids, char_ids, attention_mask, position_ids, piece_ids, document_ids)
        emissions, chain, outputs = self.emissions(batch, fused=False)
        emissions, states, layout = self.apply_context(emissions, chain, batch), self.states, batch.layout

        loss = logits = None
        if labels is not None:
            label_ids = padding.unpad("labels", labels)
            check_label_ids(label_ids, self.config.num_labels)
            label_ids = states.repair(label_ids, layout.offsets)
            known = kwargs.get("num_known_labels")
            known = None if known is None else padding.unpad("num_known_labels", known)
            loss = sum(
                negative_log_likelihood(emissions, chain, sentences, label_ids, state_to_label).sum()
                for sentences, state_to_label in self._label_groups(layout, known)
            )
            # Trainer counts the labels of all the batches and processes that make one update.
            count = kwargs.get("num_items_in_batch")
            count = torch.as_tensor((label_ids != IGNORE_INDEX).sum() if count is None else count)
            loss = loss / count.clamp_min(1).reshape(())
        if not kwargs.get("loss_only"):
            logits = padding.pad(self._logits(emissions, chain, batch, states))
        hidden_states = self._hidden_states(outputs, batch, padding, output_hidden_states)
        return TokenClassifierOutput(loss=loss, logits=logits, hidden_states=hidden_states)

    def _label_groups(self, layout: Packing, num_known_labels: np.ndarray | None) -> list[tuple[Packing, np.ndarray]]:
        """Group the sentences by `num_known_labels` `(words,)`, and return each group with its `state_to_label`."""
        state_to_label = self.states.state_to_label
        if num_known_labels is None or not len(num_known_labels):
            return [(layout, state_to_label)]
        groups, outside = [], self.config.label_names.index(OUTSIDE)
        for count in np.unique(num_known_labels):
            rows = np.flatnonzero(num_known_labels == count)
            sentences = Packing(rows, rows.searchsorted(layout.offsets))
            groups.append((sentences, np.where(state_to_label < count, state_to_label, outside)))
        return groups

    def _note_training_step(self, has_labels: bool) -> None:
        record = self._record
        if has_labels:
            record.labels = self.config.label_names
        if torch.is_grad_enabled():
            record.context_is_stale, record.stale_temperature = True, self.config.temperature

    def _logits(self, emissions: Tensor, chain: ChainScores, batch: PackedBatch, states: States) -> Tensor:
        """Return the labels' log-marginals `(words, labels)`, with the Viterbi label raised above all others."""
        state_to_label = torch.as_tensor(states.state_to_label, device=emissions.device)
        best = state_to_label[best_path(emissions, chain, batch.layout), None]
        marginals = probabilities(emissions, chain, batch.layout, temperature=self.temperature)[0]
        logits = marginals.new_zeros(len(best), self.config.num_labels).index_add(1, state_to_label, marginals)
        logits = logits.clamp_min(1e-30).log()
        runner_up = logits.scatter(1, best, -torch.inf).amax(1, keepdim=True)
        return logits.scatter(1, best, torch.maximum(logits.gather(1, best), runner_up + 1e-3))


def _omit_stale_context(model: LstmCrfForTokenClassification, state_dict: dict, prefix: str, _: Any) -> None:
    """Remove a stale context network from a state dict, and so from every checkpoint."""
    if not model.has_context:
        for key in [key for key in state_dict if key.startswith(f"{prefix}context.")]:
            del state_dict[key]


def _accept_omitted_context(model: LstmCrfForTokenClassification, keys: Any) -> None:
    """Load a state dict without a context network. It has other weights than the model's network was fitted to."""
    names = tuple(f"context.{name}" for name, _ in model.context.named_buffers()) if model.context else ()
    if omitted := [key for key in keys.missing_keys if key.endswith(names)]:
        keys.missing_keys[:] = [key for key in keys.missing_keys if key not in omitted]
        model._record.context_is_stale, model._record.stale_temperature = True, model.config.temperature
