"""Fine-tune a trained tagger on new data, train another from scratch on the same data, and print both test scores.

python scripts/examples/finetune.py conll-tagger wnut17 --vectors glove.840B.300d.txt --output wnut-tagger
"""

import argparse
import tempfile

from transformers import PreTrainedModel, PrinterCallback, TrainingArguments, set_seed

from hf_lstmcrf import LstmCrfTokenizer, LstmCrfTrainer, TaggingMetric, adapt_tagger, build_tagger, load_tagged

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("base", help="a trained tagger: a folder or a Hub id")
parser.add_argument("data", help="a Hub data set or a folder, with three splits")
parser.add_argument("--vectors", help="for the run from scratch; those of the base make the comparison fair")
parser.add_argument("--output", help="a folder for the fine-tuned tagger")
parser.add_argument("--epochs", type=int, default=30)
parser.add_argument("--seed", type=int, default=0)
args = parser.parse_args()
data = load_tagged(args.data)


def train(name: str, model: PreTrainedModel, tokenizer: LstmCrfTokenizer, output: str | None = None) -> None:
    """Train, keep the epoch with the best validation F1, and print its scores."""
    with tempfile.TemporaryDirectory() as checkpoints:
        trainer = LstmCrfTrainer(
            model=model,
            processing_class=tokenizer,
            args=TrainingArguments(
                checkpoints,
                num_train_epochs=args.epochs,
                per_device_train_batch_size=24,
                per_device_eval_batch_size=256,
                learning_rate=3e-3,
                weight_decay=0.2,
                warmup_steps=0.03,
                eval_strategy="epoch",
                save_strategy="epoch",
                save_total_limit=1,
                load_best_model_at_end=True,
                metric_for_best_model="f1",
                seed=args.seed,
                disable_tqdm=True,
            ),
            train_dataset=data["train"],
            eval_dataset=data["validation"],
            compute_metrics=TaggingMetric.for_trainer(model.config.label_names),
        )
        trainer.remove_callback(PrinterCallback)
        trainer.train()
        if output:
            trainer.save_model(output)
        f1 = trainer.predict(data["test"]).metrics["test_f1"]
        print(f"{name}: validation F1 {trainer.state.best_metric:.2%}, test F1 {f1:.2%}")


set_seed(args.seed)
train("Fine-tuned", *adapt_tagger(args.base, data["train"]), args.output)
set_seed(args.seed)
train("From scratch", *build_tagger(data["train"], args.vectors))
