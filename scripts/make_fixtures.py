"""Write tests/fixtures: a tiny saved model of each kind, and its output for a few inputs.

They show that a saved model keeps loading and giving the same numbers, so run this only when the format changes.
"""

import json
import shutil
from pathlib import Path
from typing import Any

import torch

from hf_lstmcrf import LstmCrfConfig, LstmCrfForTokenClassification, LstmCrfTokenizer, SkipGramModel

FIXTURES = Path(__file__).parents[1] / "tests" / "fixtures"
WORDS = ["ida", "flew", "to", "Riga", ".", "0000", "naïve"]


def write(name: str, expected: dict[str, Any], *parts: Any) -> None:
    """Save a model's parts without the code that saving copies."""
    folder = FIXTURES / name
    shutil.rmtree(folder, ignore_errors=True)
    for part in parts:
        part.save_pretrained(folder)
    for code in folder.glob("*.py"):
        code.unlink()
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")


torch.manual_seed(0)
torch.set_grad_enabled(False)

tokenizer = LstmCrfTokenizer.from_words(WORDS)
shape = {"vector_size": 4, "learned_words": 5, "learned_size": 2, "char_size": 2, "char_filters": 3, "hidden_size": 4}
labels = dict(enumerate(["O", "B-LOC", "I-LOC", "B-PER", "I-PER"]))
tagger = LstmCrfForTokenClassification(LstmCrfConfig(id2label=labels, **shape)).eval()
tagger.set_input_embeddings(torch.nn.Embedding(len(tokenizer), shape["vector_size"]))
for parameter in tagger.parameters():
    parameter.normal_()
text = "Ida flew to Riga in 1996, and naïve Zoë didn't."
logits = tagger(**tokenizer(text, return_tensors="pt")).logits[0]
write("tagger", {"text": text, "logits": logits.tolist()}, tagger, tokenizer)

table, contexts = torch.randn(2, len(WORDS), 4)
vectors = SkipGramModel.from_vectors(WORDS, table, context_vectors=contexts, counts=torch.arange(len(WORDS), 0, -1))
inputs = {"centre": [0, 3], "context": [1, 2], "negatives": [[4, 5], [6, 0]]}
logits = vectors(**{name: torch.tensor(ids) for name, ids in inputs.items()}).logits
write("skipgram", {"words": WORDS, "inputs": inputs, "logits": logits.tolist()}, vectors)
