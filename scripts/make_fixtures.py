"""Add to tests/fixtures a tiny saved tagger of the present format, and its output for a text.

The fixtures show that a released model keeps loading and giving the same numbers, so none is ever written again.
"""

import json
from pathlib import Path

import torch

from hf_lstmcrf import LstmCrfConfig, LstmCrfForTokenClassification, LstmCrfTokenizer
from hf_lstmcrf.models.pretrained import FORMAT_VERSION

folder = Path(__file__).parents[1] / "tests" / "fixtures" / f"tagger-format-{FORMAT_VERSION}"
folder.mkdir()
torch.manual_seed(0)
torch.set_grad_enabled(False)

tokenizer = LstmCrfTokenizer.from_words(["ida", "flew", "to", "Riga", ".", "0000", "naïve"])
shape = {"vector_size": 4, "learned_words": 5, "learned_size": 2, "char_size": 2, "char_filters": 3, "hidden_size": 4}
labels = dict(enumerate(["O", "B-LOC", "I-LOC", "B-PER", "I-PER"]))
tagger = LstmCrfForTokenClassification(LstmCrfConfig(id2label=labels, context_size=3, **shape)).eval()
tagger.set_input_embeddings(torch.nn.Embedding(len(tokenizer), shape["vector_size"]))
for weight in (*tagger.parameters(), *tagger.context.buffers()):
    weight.normal_()
for part in (tagger, tokenizer):
    part.save_pretrained(folder)
for code in folder.glob("*.py"):
    code.unlink()

text = "Ida flew to Riga in 1996, and naïve Zoë didn't. RIGA was cold. Then Ida flew to Oslo."
logits = tagger(**tokenizer(text, return_tensors="pt")).logits[0]
(folder / "expected.json").write_text(json.dumps({"text": text, "logits": logits.tolist()}) + "\n")
