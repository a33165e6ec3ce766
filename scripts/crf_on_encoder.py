"""Put the CRF layer on any Hugging Face encoder, and train the two with the stock Trainer.

python scripts/crf_on_encoder.py google-bert/bert-base-cased conll2003 --output bert-crf
"""

import argparse

from torch import Tensor, nn
from transformers import AutoModel, AutoTokenizer, DataCollatorForTokenClassification, Trainer, TrainingArguments

from hf_lstmcrf import CRF, TaggingMetric, load_tagged
from hf_lstmcrf.data.labels import label_names


class EncoderCrf(nn.Module):
    """Only a word's first piece is in the chain: the mask skips other pieces, special tokens and padding."""

    def __init__(self, encoder: str, names: list[str]) -> None:
        super().__init__()
        self.encoder = AutoModel.from_pretrained(encoder)
        self.classifier = nn.Linear(self.encoder.config.hidden_size, len(names))
        self.crf = CRF(len(names), labels=names)

    def forward(self, input_ids: Tensor, attention_mask: Tensor, first: Tensor, labels: Tensor | None = None) -> dict:
        emissions = self.classifier(self.encoder(input_ids, attention_mask=attention_mask).last_hidden_state)
        tags = {"tags": self.crf.decode(emissions, first)}
        return tags if labels is None else {"loss": self.crf(emissions, labels, first).mean(), **tags}


def encode(row: dict) -> dict:
    """Cut a sentence into pieces, and label each word's first one."""
    # A word that the tokenizer would drop, such as a zero-width space, must still have its place in the chain.
    words = [word if tokenizer.tokenize(word) else tokenizer.unk_token for word in row["tokens"]]
    pieces = tokenizer(words, is_split_into_words=True, return_token_type_ids=False)
    owners = pieces.word_ids()
    first = [word not in (None, before) for before, word in zip([None, *owners], owners, strict=False)]
    labels = [names.index(row["tags"][word]) if opens else -100 for word, opens in zip(owners, first, strict=True)]
    return {**pieces, "labels": labels}


def collate(rows: list[dict]) -> dict:
    """Pad as the stock collator does, and add the CRF's mask."""
    batch = DataCollatorForTokenClassification(tokenizer)(rows)
    return {**batch, "first": batch["labels"] != -100}


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("encoder", help="a folder or a Hub id")
parser.add_argument("data", help="a Hub data set or a folder, with a train and a test split")
parser.add_argument("--output", required=True)
parser.add_argument("--epochs", type=int, default=3)
parser.add_argument("--learning-rate", type=float, default=5e-5)
args = parser.parse_args()

data = load_tagged(args.data)
names = label_names(data["train"])
tokenizer = AutoTokenizer.from_pretrained(args.encoder, add_prefix_space=True)
data = data.map(encode)
trainer = Trainer(
    EncoderCrf(args.encoder, names),
    TrainingArguments(args.output, num_train_epochs=args.epochs, learning_rate=args.learning_rate, save_strategy="no"),
    data_collator=collate,
    train_dataset=data["train"],
    compute_metrics=TaggingMetric.for_trainer(names),
)
trainer.train()
trainer.save_model()
print(trainer.evaluate(data["test"], metric_key_prefix="test"))
