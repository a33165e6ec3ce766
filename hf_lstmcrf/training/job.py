"""The whole job behind `hf-lstmcrf train`: from tagged data to a scored model in a folder."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset, DatasetDict
from transformers import TrainingArguments, set_seed

from ..data.labels import check_labels, distinct_tags, label_names
from ..data.splits import hold_out
from ..hub.cards import card_file, card_title, tagger_card
from ..hub.lineage import note_teacher
from ..hub.output import replacing
from ..hub.plot import PLOT_NAME, plot_training
from ..hub.run_summary import SplitSummary, measure, recipe_of
from ..messages import InputError, get_logger
from ..models.modeling_lstmcrf import LstmCrfForTokenClassification
from ..models.schemes import OUTSIDE, marks_spans
from ..models.tokenization_lstmcrf import LstmCrfTokenizer
from ..sources import name_source
from ..tagging.tagger import Tagger
from .adapting import adapt_tagger
from .building import build_tagger
from .checkpoints import Checkpoints
from .distilling import distil, load_teacher
from .job_trainer import JobTrainer
from .progress import criterion
from .recipe import Recipe, Shape

logger = get_logger(__name__)


@dataclass(frozen=True)
class Job:
    """What to train, and where to leave it."""

    data: DatasetDict
    output: Path
    recipe: Recipe
    shape: Shape
    vectors: str | None = None
    corpus: tuple[str, ...] = ()
    base: str | None = None
    teacher: str | None = None
    # What the user called the data, and any separate validation data, for the card.
    data_name: str | None = None
    validation_name: str | None = None

    def run(self) -> tuple[str, dict[str, Any]]:
        """Train, save the weights that validate best, and give a split's name and scores: test, if there is one.

        A run of the same job that was stopped goes on from its last whole epoch.
        """
        train, validation = self._splits()
        self._check_sources()
        sources = [self.vectors, self.base, self.teacher, *self.corpus]
        checkpoints = Checkpoints(self.output, [self.recipe, self.shape, train[:], validation[:]], sources)
        first = self._arguments(train[:]["tokens"], checkpoints.folder).main_process_first
        with first():
            last = checkpoints.last_whole()
        teacher, taught = load_teacher(self.teacher, train) if self.teacher else None, []
        model, tokenizer = self._start(train, last)
        if teacher:
            with first():  # the other processes then find its answers in the cache
                taught = distil(
                    teacher, self.corpus, train, [validation, *self.data.values()], self.recipe.teacher_words
                )
            del teacher
        arguments = self._arguments([*train[:]["tokens"], *(row["tokens"] for row in taught)], checkpoints.folder)
        trainer = JobTrainer(
            model=model,
            processing_class=tokenizer,
            args=arguments,
            train_dataset=train,
            eval_dataset=validation,
            mention_swap=self.recipe.mention_swap,
            recase=self.recipe.recase,
            run_on=self.recipe.run_on,
        )
        trainer.taught = taught
        trainer.run(last)
        if taught:
            note_teacher(model, self.teacher, self.corpus, sum(len(row["tokens"]) for row in taught))
        columns = validation[:]
        Tagger(model, tokenizer).calibrate(columns["tokens"], columns["tags"], documents=columns.get("document_id"))
        splits = self._measure(trainer)
        if arguments.should_save:
            card = tagger_card(model, card_title(self.output), splits, recipe_of(trainer))
            with replacing(self.output) as folder:
                trainer.save_model(str(folder), _internal_call=True)
                (folder / card_file(self.output)).write_text(card, "utf-8")
                (folder / PLOT_NAME).write_text(plot_training(trainer.state, criterion(model)), "utf-8")
            checkpoints.remove()
            best = splits[1].scores["f1"]
            logger.info(f"Saved the model with the best validation {criterion(model)}, {best:.2%}, to {self.output}")
        return splits[-1].name, splits[-1].scores

    def _check_sources(self) -> None:
        if self.teacher and not self.corpus:
            raise InputError("a teacher needs plain text to label: give --corpus too")
        if not self.teacher and self.recipe.teacher_words != Recipe.teacher_words:
            raise InputError("--teacher-words is only for --teacher")
        if self.base and (self.vectors or (self.corpus and not self.teacher) or self.shape != Shape()):
            raise InputError("a model to start from brings its own vectors and size: leave out the options for those")

    def _measure(self, trainer: JobTrainer) -> list[SplitSummary]:
        source = name_source(self.data_name) if self.data_name else None
        train = measure(trainer, "train", trainer.train_dataset, source, scored=False)
        given = name_source(self.validation_name) if self.validation_name else source
        validation = measure(trainer, "validation", trainer.eval_dataset, given)
        validation.held_out = "validation" not in self.data
        test = [measure(trainer, "test", self.data["test"], source)] if "test" in self.data else []
        return [train, validation, *(split for split in test if split.scores)]

    def _start(self, train: Dataset, last: Path | None) -> tuple[LstmCrfForTokenClassification, LstmCrfTokenizer]:
        set_seed(self.recipe.seed)
        if last is not None:
            logger.info(f"Resuming from {last}")
            resumed = Tagger.from_pretrained(last)
            return resumed.model, resumed.tokenizer
        if self.base is None:
            corpus = () if self.teacher and self.vectors else self.corpus
            return build_tagger(train, self.vectors, corpus=corpus, dropout=self.recipe.dropout, **asdict(self.shape))
        return adapt_tagger(self.base, train, dropout=self.recipe.dropout)

    def _splits(self) -> tuple[Dataset, Dataset]:
        if "train" not in self.data:
            raise InputError(f"the data has no training split, only: {', '.join(self.data)}")
        train, validation = self.data["train"], self.data.get("validation")
        if validation is None:
            train, validation = hold_out(train, self.recipe.seed)
        known, tags = set(label_names(train)), distinct_tags(train)
        if None in tags and OUTSIDE not in tags and marks_spans(known):
            raise InputError("no training word is known to be O, so a model would find entities everywhere")
        if distinct_tags(validation) == {None}:
            raise InputError("every validation tag is unknown; give labelled sentences with --validation")
        if len(known) < 2:
            raise InputError(f"every training word has the tag {known.pop()}, so there is nothing to learn")
        check_labels(validation, known, "the validation split")
        if "test" in self.data:
            check_labels(self.data["test"], known, "the test split")
        return train, validation

    def _arguments(self, sentences: list[list[str]], checkpoints: Path) -> TrainingArguments:
        recipe = self.recipe.for_data(sentences)
        return TrainingArguments(
            str(checkpoints),
            num_train_epochs=recipe.epochs,
            per_device_train_batch_size=recipe.batch_size,
            learning_rate=recipe.learning_rate,
            weight_decay=recipe.weight_decay,
            adam_beta2=recipe.beta2,
            warmup_steps=0.03,
            seed=recipe.seed,
            logging_strategy="epoch",
            eval_strategy="epoch",
            save_strategy="epoch",
            save_total_limit=2,
            load_best_model_at_end=True,
            metric_for_best_model="f1",
            ddp_find_unused_parameters=False,
            use_cpu=not torch.cuda.is_available(),
            disable_tqdm=True,
            dataloader_pin_memory=False,
        )
