"""Put the CRF layer on any Hugging Face encoder, and train the two with the stock Trainer.

python scripts/examples/crf_on_encoder.py google-bert/bert-base-cased conll2003 --output bert-crf
"""

import argparse

from torch import Tensor, nn
from transformers import AutoModel, AutoTokenizer, DataCollatorForTokenClassification, Trainer, TrainingArguments

from hf_lstmcrf import CRF, TaggingMetric, load_tagged


class EncoderCrf(nn.Module):
    """An encoder with a CRF over each word's first subword. `crf_mask` is false at all other positions."""

    def __init__(self, encoder: str, label_names: list[str]) -> None:
        super().__init__()
        self.encoder = AutoModel.from_pretrained(encoder)
        self.classifier = nn.Linear(self.encoder.config.hidden_size, len(label_names))
        self.crf = CRF(len(label_names), labels=label_names)

    def forward(
        self, input_ids: Tensor, attention_mask: Tensor, crf_mask: Tensor, labels: Tensor | None = None
    ) -> dict:
        emissions = self.classifier(self.encoder(input_ids, attention_mask=attention_mask).last_hidden_state)
        tags = {"tags": self.crf.decode(emissions, crf_mask)}
        return tags if labels is None else {"loss": self.crf(emissions, labels, crf_mask).mean(), **tags}


def encode(row: dict) -> dict:
    """Tokenize a sentence. Each word's first subword gets the word's label, and the others get -100."""
    # A word that the tokenizer would drop, such as a zero-width space, still needs a position for its label.
    words = [word if tokenizer.tokenize(word) else tokenizer.unk_token for word in row["tokens"]]
    encoding = tokenizer(words, is_split_into_words=True, return_token_type_ids=False)
    word_ids = encoding.word_ids()
    is_first = [word not in (None, previous) for previous, word in zip([None, *word_ids], word_ids, strict=False)]
    labels = [
        label_names.index(row["tags"][word]) if first else -100 for word, first in zip(word_ids, is_first, strict=True)
    ]
    return {**encoding, "labels": labels}


def collate(rows: list[dict]) -> dict:
    """Pad as the stock collator does, and add the CRF's mask."""
    batch = DataCollatorForTokenClassification(tokenizer)(rows)
    return {**batch, "crf_mask": batch["labels"] != -100}


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("encoder", help="a folder or a Hub id")
parser.add_argument("data", help="a Hub data set or a folder, with a train and a test split")
parser.add_argument("--output", required=True)
parser.add_argument("--epochs", type=int, default=3)
parser.add_argument("--learning-rate", type=float, default=5e-5)
args = parser.parse_args()

data = load_tagged(args.data)
label_names = sorted({tag for split in data.values() for tags in split["tags"] for tag in tags} - {"?"})
tokenizer = AutoTokenizer.from_pretrained(args.encoder, add_prefix_space=True)
data = data.map(encode)
trainer = Trainer(
    EncoderCrf(args.encoder, label_names),
    TrainingArguments(args.output, num_train_epochs=args.epochs, learning_rate=args.learning_rate, save_strategy="no"),
    data_collator=collate,
    train_dataset=data["train"],
    compute_metrics=TaggingMetric.for_trainer(label_names),
)
trainer.train()
trainer.save_model()
print(trainer.evaluate(data["test"], metric_key_prefix="test"))
