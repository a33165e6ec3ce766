import random

import torch
from transformers import Trainer, TrainingArguments

from hf_lstmcrf import SkipGramDataset, SkipGramModel


def test_every_pair_comes_once_and_none_crosses_a_sentence_end():
    sentences = [[f"w{row}.{at}" for at in range(length)] for row, length in enumerate([40, 1, 3, 17])]
    data = SkipGramDataset(sentences, window=1, negatives=3, min_count=1, subsample=0)
    batch = data.collate(list(data))
    pairs = [(data.words[a], data.words[b]) for a, b in zip(batch["centre"], batch["context"], strict=True)]
    adjacent = [(words[at], words[at + 1]) for words in sentences for at in range(len(words) - 1)]
    assert sorted(pairs) == sorted(adjacent + [pair[::-1] for pair in adjacent])
    assert batch["negatives"].shape == (len(pairs), 3)


def test_a_batch_without_pairs_has_no_loss():
    data = SkipGramDataset(["a", "b"] * 5)
    assert data.new_model()(**data.collate([data[0]])).loss == 0


def test_the_stock_trainer_makes_the_words_of_a_topic_neighbours(tmp_path):
    rng = random.Random(0)
    text = [[f"{topic}{rng.randrange(8)}" for _ in range(10)] for topic in rng.choices("abcd", k=300)]
    data = SkipGramDataset(text, subsample=0)
    arguments = TrainingArguments(tmp_path, num_train_epochs=3, learning_rate=0.05, disable_tqdm=True)
    Trainer(data.new_model(dim=16), arguments, data.collate, data).train()
    model = SkipGramModel.from_pretrained(max(tmp_path.glob("checkpoint-*")))
    assert [ranking[0][0][0] for ranking in model.nearest(model.words)] == [word[0] for word in model.words]
    assert model.counts.sum() == torch.tensor(3000)
