"""Train a tagger on CoNLL-2003 with a plain Trainer script. Copy it, and change what you like.

python scripts/examples/train_conll2003.py --vectors glove.840B.300d.txt --output conll-tagger
"""

import argparse
import tempfile

from transformers import TrainingArguments, set_seed

from hf_lstmcrf import LstmCrfTrainer, TaggingMetric, build_tagger, load_tagged

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", nargs="?", default="conll2003", help="a Hub data set or a folder, with three splits")
parser.add_argument("--vectors", help="a SkipGramModel or a vector file; without it they are trained on the data")
parser.add_argument("--output", required=True)
parser.add_argument("--epochs", type=int, default=80)
args = parser.parse_args()

set_seed(0)
data = load_tagged(args.data)
model, tokenizer = build_tagger(data["train"], args.vectors)

with tempfile.TemporaryDirectory() as checkpoints:
    trainer = LstmCrfTrainer(
        model=model,
        processing_class=tokenizer,
        args=TrainingArguments(
            checkpoints,
            num_train_epochs=args.epochs,
            per_device_train_batch_size=83,
            per_device_eval_batch_size=256,
            learning_rate=6e-3,  # left unset, this and the optimizer's other settings come from the recipe
            weight_decay=0.12,
            adam_beta2=0.98,
            warmup_steps=0.03,
            eval_strategy="epoch",
            save_strategy="epoch",
            save_total_limit=1,
            load_best_model_at_end=True,
            metric_for_best_model="f1",
        ),
        train_dataset=data["train"],
        eval_dataset=data["validation"],
        compute_metrics=TaggingMetric.for_trainer(model.config.label_names),
    )
    trainer.train()
    trainer.save_model(args.output)
    print(trainer.evaluate(data["test"], metric_key_prefix="test"))  # sentence by sentence
