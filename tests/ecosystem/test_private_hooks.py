"""The private names of transformers that the tagger relies on. Each test fails if its name stops having an effect."""

import re
from pathlib import Path

import torch
from transformers import AutoModel, AutoModelForTokenClassification, PreTrainedModel, TokenizersBackend

from hf_lstmcrf import LstmCrfForTokenClassification, LstmCrfTokenizer, models


def test_the_classes_override_no_private_name_but_these():
    def overridden(cls, base):
        classes = [each for each in cls.__mro__ if each.__module__.endswith("_lstmcrf")]
        return {name for each in classes for name in vars(each) if re.match("_[a-z]", name) and hasattr(base, name)}

    # `_auto_class` is what the public `register_for_auto_class` sets.
    assert overridden(LstmCrfTokenizer, TokenizersBackend) - {"_auto_class"} == {"_encode_plus"}
    expected = {"_init_weights", "_keep_in_fp32_modules_strict"}
    assert overridden(LstmCrfForTokenClassification, PreTrainedModel) - {"_auto_class"} == expected
    for file in Path(models.__file__).parent.glob("*_lstmcrf.py"):
        assert not re.search("_post_init_done|_is_hf_initialized", file.read_text("utf-8")), file.name


def test_encode_plus_serves_calls_and_encode():
    tokenizer = LstmCrfTokenizer.from_words(["New York"])
    assert "char_ids" in tokenizer("Riga")
    assert tokenizer.encode(["New York", "a/b"], is_split_into_words=True) == [2, 1]


def test_the_backend_of_a_call_replaces_the_tokenizer_attribute():
    tokenizer = LstmCrfTokenizer.from_words(["Riga"])
    assert tokenizer._tokenizer is tokenizer.backend_tokenizer
    assert tokenizer("Riga", padding="max_length", max_length=3)["input_ids"] == [2, 0, 0]
    assert tokenizer.backend_tokenizer.padding is None


def test_init_weights_initialises_a_new_model_and_spares_a_loaded_one(saved, tmp_path):
    folder, model, _ = saved()
    new = LstmCrfForTokenClassification(model.config)
    assert not new.encoder.learned.weight.any() and new.encoder.vectors(torch.arange(3)).std() > 0.1
    model.set_input_embeddings(torch.nn.Embedding.from_pretrained(torch.zeros(10, 6)))
    model.save_pretrained(folder)
    torch.testing.assert_close(AutoModelForTokenClassification.from_pretrained(folder).state_dict(), model.state_dict())


def test_keep_in_fp32_modules_strict_spares_the_head(saved):
    folder, model, _ = saved()
    half = AutoModelForTokenClassification.from_pretrained(folder, dtype=torch.bfloat16)
    assert half.encoder.learned.weight.dtype == torch.bfloat16
    for name in ("crf", "classifier"):
        torch.testing.assert_close(getattr(half, name).state_dict(), getattr(model, name).state_dict(), rtol=0, atol=0)


def test_keys_to_ignore_on_load_unexpected_hides_the_head(saved):
    assert not AutoModel.from_pretrained(saved(context_size=3)[0], output_loading_info=True)[1]["unexpected_keys"]


def test_ddp_params_and_buffers_to_ignore_names_the_frozen_table(tiny):
    model = tiny()[0]
    assert model._ddp_params_and_buffers_to_ignore == ["encoder.vectors.weight", "encoder.vectors.scale"]
    assert "_ddp_params_and_buffers_to_ignore" in Path(torch.nn.parallel.distributed.__file__).read_text("utf-8")
