"""`train_tagger`: from tagged data to a scored model in a folder."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict, fields, replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import torch
from datasets import Dataset, DatasetDict
from transformers import PrinterCallback, TrainerCallback, TrainingArguments, set_seed

from ..data.labels import check_labels, distinct_tags, label_names
from ..data.loading import TaggedSource, load_tagged, read_splits, to_datasets
from ..data.plain_text import TextReader
from ..data.splits import hold_out
from ..data.splitter_fitting import splitter_for
from ..data.tagged import ReadOptions
from ..evaluation import terminal
from ..evaluation.raw_text import describe_raw_text_gap
from ..hub.cards import card_file, card_title, tagger_card
from ..hub.model_files import PLOT_NAME
from ..hub.output import claim_output, replacing
from ..hub.pushing import prepare_repo, push_folder
from ..hub.run_summary import SplitSummary, measure, plot_training, recipe_of
from ..messages import InputError, escape_controls, get_logger
from ..models.schemes import OUTSIDE, marks_spans
from ..sources import NamedSource, name_source
from ..tagging.snapshot import no_progress_bars
from ..tagging.tagger import Tagger
from .building import adapt_tagger, build_from_sentences, build_tagger
from .callbacks import AVERAGE_NAME, ProgressOnStderr, metric_name
from .checkpoints import checkpoint_root, last_complete_checkpoint, remove_checkpoints, run_key
from .distillation import Distillation
from .embedding_tables import VectorSource, list_sources
from .recipe import Augmentation, ModelSize, Recipe
from .rehearsal import Rehearsal
from .trainer import LstmCrfTrainer

logger = get_logger(__name__)

# On fewer training words, pretrained vectors and a teacher gain many points.
_SMALL_DATA = 50_000
# Without labelled data, a run goes through about this many words, in 10 to 40 epochs.
_PSEUDO_LABELLED_RUN = 10_000_000


def train_tagger(
    data: TaggedSource | None,
    output: str | PathLike,
    *,
    validation: TaggedSource | None = None,
    vectors: VectorSource | Sequence[VectorSource] | None = None,
    corpus: str | PathLike | Sequence[str | PathLike] = (),
    teacher: str | PathLike | None = None,
    base: str | PathLike | Tagger | None = None,
    keep_labels: bool = False,
    device: str | None = None,
    overwrite: bool = False,
    push_to_hub: str | None = None,
    public: bool = False,
    callbacks: Sequence[TrainerCallback] = (),
    print_scores: bool | Literal["brief"] = True,
    **settings: Any,
) -> Tagger:
    """Train a tagger, save it with its card and score it, as `hf-lstmcrf train` does.

    A run that was stopped goes on from its last whole epoch when it is called again with the same arguments.

    Args:
        data: Tagged data, in any form that `load_tagged` takes. With None, all labels come from `teacher`.
        output: The folder for the model.
        validation: The data that chooses the best weights. By default that is the validation split of `data`, or
            else a tenth of its training split.
        vectors: One or several sources of vectors, as for `build_tagger`. By default the teacher's subword vectors
            or, without a teacher, skip-gram vectors that are trained here.
        corpus: Plain text: for `teacher` to label, or else for `keep_labels` to rehearse, or else for skip-gram.
        teacher: The folder or Hub id of a token classifier, or of an encoder to fine-tune on `data` first.
        base: A trained tagger to fine-tune, as with `--from`.
        keep_labels: Keep the entity types of `base` that `data` is not labelled for.
        device: "cpu", "cuda" or "mps". By default a CUDA GPU if there is one, else the CPU.
        overwrite: Whether to replace a model that is already in `output`.
        push_to_hub: A repository to upload the model to.
        public: Whether that repository may be public.
        callbacks: Trainer callbacks, such as `EarlyStoppingCallback`.
        print_scores: Whether to print the final scores. "brief" prints one line.
        **settings: The command's other options (`epochs`, `hidden_size`, `tag_column` and so on), and any field of
            `TrainingArguments` (`report_to`, `logging_steps` and so on), which overrides the recipe.

    Returns:
        The saved tagger.

    Raises:
        InputError: If the data, a source or a setting is wrong, or `output` is taken.
        OSError: If a file cannot be read or written, or the push fails. The model is then still saved.
        TypeError: If a setting has an unknown name.
    """
    recipe, augmentation = _pop_settings(Recipe, settings), _pop_settings(Augmentation, settings)
    size, read_options = _pop_settings(ModelSize, settings), _pop_settings(ReadOptions, settings)
    if unknown := sorted(settings.keys() - ({field.name for field in fields(TrainingArguments)} - {"output_dir"})):
        raise TypeError(f"train_tagger has no setting {', '.join(unknown)}")
    output, device = Path(output).expanduser(), _choose_device(device)
    corpus = [corpus] if isinstance(corpus, str | PathLike) else list(corpus)
    vectors = list_sources(vectors)
    if data is None and (not teacher or validation is not None or base):
        raise InputError("without DATA all labels come from a teacher: give --teacher, and no --validation or --from")
    if teacher and not corpus:
        raise InputError("a teacher needs plain text to label: give --corpus too")
    if not teacher and recipe.teacher_words != Recipe.teacher_words:
        raise InputError("--teacher-words is only for --teacher")
    if keep_labels and not base:
        raise InputError("--keep-labels keeps the types of a trained model: give --from too")
    if base and (vectors or (corpus and not (teacher or keep_labels)) or size != ModelSize()):
        raise InputError("a model to start from brings its own vectors and size: leave out the options for those")

    with claim_output(output, overwrite, "lstmcrf"), ExitStack() as stack:
        splits, is_held_out = ({}, True) if data is None else _load_splits(data, validation, read_options, recipe.seed)
        kept_base = None
        if base and keep_labels:
            kept_base = base if isinstance(base, Tagger) else Tagger.from_pretrained(base)
        if splits:
            _check_held_out_labels(splits, kept_base.labels if kept_base else ())
        repo = prepare_repo(push_to_hub, public, "lstmcrf")
        data_columns = [split[:] for split in splits.values()]
        identity = recipe, augmentation, size, keep_labels, sorted(settings.items()), data_columns
        folder = checkpoint_root(output) / run_key(identity, [base, teacher, *vectors, None, *corpus])
        processes = TrainingArguments(str(folder), use_cpu=device == "cpu")  # this joins those of torchrun
        with processes.main_process_first():
            checkpoint = last_complete_checkpoint(folder, [AVERAGE_NAME])
        distillation = None
        if teacher:
            corpus_options = ReadOptions() if splits else read_options  # with DATA, they are for that
            reader = TextReader(corpus_options.encoding, dataset_config=corpus_options.dataset_config)
            distillation = stack.enter_context(
                closing(Distillation(teacher, corpus, splits, recipe.teacher_words, device, reader))
            )

        # With a teacher, the text that it labels also rehearses the kept types.
        rehearsal = kept_base and Rehearsal(kept_base, splits, () if teacher else corpus)

        lengths = [*map(len, splits["train"][:]["tokens"] if splits else ())]
        lengths += map(len, distillation.sentences if distillation else ())
        if data is None:
            recipe = replace(recipe, epochs=recipe.epochs or min(40, max(10, _PSEUDO_LABELLED_RUN // sum(lengths))))
        recipe = recipe.for_data(len(lengths), sum(lengths), keep_labels)

        set_seed(recipe.seed)
        if checkpoint is not None:
            logger.info(f"Resuming from {checkpoint}")
        if base is not None:  # also when resuming, since checkpoints lack the base's document context
            model, tokenizer = adapt_tagger(
                kept_base or base, splits["train"], keep_labels=keep_labels, dropout=recipe.dropout
            )
        elif checkpoint is not None:
            resumed = Tagger.from_pretrained(checkpoint)
            model, tokenizer = resumed.model, resumed.tokenizer
        else:
            config = {"dropout": recipe.dropout, **asdict(size)}
            model, tokenizer = _new_model(splits.get("train"), vectors, corpus, distillation, config)

        pseudo_labelled = []
        with processes.main_process_first():  # the other processes then find the teacher's labels in the cache
            if distillation and splits:
                pseudo_labelled = distillation.label(model)
            elif distillation:
                splits = distillation.label_splits(model)
        train = splits["train"]
        if rehearsal:
            train = rehearsal.add_kept_types(train.to_list())
            pseudo_labelled = rehearsal.add_kept_types(pseudo_labelled) + rehearsal.label(model)

        trainer = LstmCrfTrainer(
            model.to(device),
            _training_arguments(folder, recipe, device, settings),
            train_dataset=train,
            eval_dataset=splits["validation"],
            processing_class=tokenizer,
            callbacks=[ProgressOnStderr(), *callbacks],
            average_weights=True,
            pseudo_labelled=pseudo_labelled,
            **asdict(augmentation),
        )
        trainer.remove_callback(PrinterCallback)
        stack.enter_context(no_progress_bars())  # transformers would draw one for each epoch's checkpoint
        trainer.train(str(checkpoint) if checkpoint else None)
        if not trainer.args.should_save:  # under torchrun, only the first process goes on
            return Tagger(model, tokenizer)

        summaries = _summarize(trainer, splits, _name(data), _name(data if validation is None else validation))
        summaries[1].held_out = is_held_out
        for summary in summaries:
            summary.is_pseudo_labelled = data is None
        _save(trainer, output, summaries)
        remove_checkpoints(folder.parent)
        tagger, last = Tagger.from_pretrained(output, device=device), summaries[-1]
        if print_scores == "brief":
            score = f"{last.name.capitalize()} {metric_name(model)}{terminal.describe_types(last.scores)}"
            caveat = "" if last.published_scores else f", on {last.shortfall}"
            print(escape_controls(f"{score}: {last.scores['f1']:.1%}{caveat}. The model is in {output}"))
        elif print_scores and data is not None:
            print(f"Scores on the {last.name} split")
            terminal.print_scores(last.scores)
        if print_scores is True and distillation:
            distillation.print_comparison(tagger, output, splits[last.name], last)
        if data is not None and (gap := describe_raw_text_gap(tagger, splits["validation"][:])):
            logger.warning(gap)
        if repo is not None:
            push_folder(type(model), output, repo, public)
        if not (vectors or teacher or base) and sum(lengths) < _SMALL_DATA:
            encoder = "google-bert/bert-base-multilingual-cased"
            logger.warning(
                f"On so little data, a transformer adds many points: give --teacher {encoder} --corpus TEXT, "
                f"or without plain text --vectors {encoder}"
            )
        return tagger


def _new_model(
    train: Dataset | None,
    vectors: list[VectorSource],
    corpus: Sequence[Any],
    distillation: Distillation | None,
    config: dict[str, Any],
) -> tuple[Any, Any]:
    """Return a new model and its tokenizer. With a teacher, `corpus` is for it to label, and not for skip-gram."""
    if distillation is None:
        return build_tagger(train, vectors, corpus=corpus, **config)
    teacher, gold = distillation.teacher, [] if train is None else train[:]["tokens"]
    sentences, given = gold or distillation.sentences, (teacher.labels, distillation.splitter)
    if vectors:
        return build_from_sentences(sentences, *given, vectors, (), **config)
    if teacher.is_transformer:  # with no table of whole words, there is room to learn the teacher's words too
        return build_from_sentences([*gold, *distillation.sentences], *given, [teacher.name], (), **config)
    # A tagger's own tables are reduced and quantized, so its student gets skip-gram vectors of the corpus.
    model, tokenizer = build_from_sentences(sentences, *given, (), [distillation.all_sentences()], **config)
    model.config.lineage["vectors"]["files"] = [name_source(source)["name"] for source in corpus]
    return model, tokenizer


def _pop_settings(kind: Any, settings: dict[str, Any]) -> Any:
    """Return an instance of the dataclass `kind`, and remove its fields from `settings`."""
    return kind(**{field.name: settings.pop(field.name) for field in fields(kind) if field.name in settings})


def _choose_device(device: str | None) -> str:
    """Return the device to train on. A Mac's GPU is not the default, as it would bypass the kernels."""
    available = {"cuda": torch.cuda.is_available(), "cpu": True, "mps": torch.backends.mps.is_available()}
    if device is None:
        return "cuda" if available["cuda"] else "cpu"
    if (name := str(device).removesuffix(":0")) not in available:
        raise InputError(f"--device {device}: train on cpu, cuda or mps; CUDA_VISIBLE_DEVICES chooses among GPUs")
    if not available[name]:
        raise InputError(f"--device {device}: torch finds no such device on this machine")
    return name


def _load_splits(
    data: TaggedSource, validation: TaggedSource | None, options: ReadOptions, seed: int
) -> tuple[DatasetDict, bool]:
    """Return splits that are fit to train on, and whether the validation split was held out of the training split."""
    splits = load_tagged(data, **vars(options))
    if "train" not in splits:
        raise InputError(f"the data has no training split, only: {', '.join(splits)}")
    if validation is not None:
        given = to_datasets(read_splits(validation, options, splitter_for(splits["train"][:])))
        if len(given) > 1 and "validation" not in given:
            raise InputError(f"{validation} has several splits, and none is a validation split")
        splits["validation"] = given.get("validation", next(iter(given.values())))
    if is_held_out := "validation" not in splits:
        splits["train"], splits["validation"] = hold_out(splits["train"], seed)

    labels, tags = set(label_names(splits["train"])), distinct_tags(splits["train"])
    if None in tags and OUTSIDE not in tags and marks_spans(labels):
        raise InputError("no training word is known to be O, so a model would find entities everywhere")
    if distinct_tags(splits["validation"]) == {None}:
        raise InputError("every validation tag is unknown; give labelled sentences with --validation")
    if len(labels) < 2:
        raise InputError(f"every training word has the tag {labels.pop()}, so there is nothing to learn")
    return splits, is_held_out


def _check_held_out_labels(splits: Mapping[str, Dataset], kept_labels: Sequence[str]) -> None:
    """Warn of validation and test tags that the model will lack."""
    labels = [*label_names(splits["train"]), *kept_labels]
    for name in ("validation", "test"):
        if name in splits:
            check_labels(splits[name], labels, f"the {name} split")


def _training_arguments(folder: Path, recipe: Recipe, device: str, overrides: dict[str, Any]) -> TrainingArguments:
    arguments = {
        **recipe.optimizer_arguments(),
        "seed": recipe.seed,
        "logging_strategy": "steps" if "logging_steps" in overrides else "epoch",
        "eval_strategy": "epoch",
        "save_strategy": "epoch",
        "save_total_limit": 2,
        "load_best_model_at_end": True,
        "metric_for_best_model": "f1",
        "ddp_find_unused_parameters": False,
        "use_cpu": device == "cpu",
        "disable_tqdm": True,
        "dataloader_pin_memory": False,
    }
    return TrainingArguments(str(folder), **arguments | overrides)


def _name(source: Any) -> NamedSource | None:
    """Return a source's name for the card. Data in memory has none."""
    return name_source(source) if isinstance(source, str | PathLike) else None


def _summarize(
    trainer: LstmCrfTrainer, splits: Mapping[str, Dataset], data: NamedSource | None, validation: NamedSource | None
) -> list[SplitSummary]:
    """Return the size of the training split, and the scores of the validation split and of any test split."""
    test = [measure(trainer, "test", splits["test"], data)] if "test" in splits else []
    return [
        measure(trainer, "train", splits["train"], data, scored=False),
        measure(trainer, "validation", splits["validation"], validation),
        *(summary for summary in test if summary.scores),
    ]


def _save(trainer: LstmCrfTrainer, output: Path, summaries: list[SplitSummary]) -> None:
    """Write the model, its tokenizer, its card and the plot of the run."""
    model, metric = trainer.model, metric_name(trainer.model)
    card = tagger_card(model, card_title(output), summaries, recipe_of(trainer))
    with replacing(output) as folder:
        model.save_pretrained(folder)
        trainer.processing_class.save_pretrained(folder)
        (folder / card_file(output)).write_text(card, "utf-8")
        (folder / PLOT_NAME).write_text(plot_training(trainer.state, metric), "utf-8")
    chosen = (
        f", whose validation {metric} is {summaries[1].scores['f1']:.2%}," if trainer.run_record.kept_weights else ""
    )
    logger.info(f"Saved the model{chosen} to {output}")
