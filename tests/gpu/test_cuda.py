"""The portable path on CUDA gives what the CPU does."""

import copy
import warnings

import pytest
import torch

from hf_lstmcrf import CRF, SkipGramModel, Tagger, build_tagger, load_tagged
from hf_lstmcrf.cli.main import main

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")


def run_crf(crf, emissions, labels, mask):
    loss = crf(emissions := emissions.detach().requires_grad_(), labels, mask)
    gradients = torch.autograd.grad(loss.sum(), [emissions, *crf.parameters()])
    return loss, gradients, crf.decode(emissions, mask), crf.marginals(emissions, mask)


def crf_inputs(length):
    torch.manual_seed(0)
    return torch.randn(4, length, 5), torch.randint(5, (4, length)), torch.rand(4, length) > 0.2


def test_the_crf_gives_the_same_results():
    crf, inputs = CRF(5), crf_inputs(12)
    torch.nn.init.normal_(crf.transitions)
    found = run_crf(copy.deepcopy(crf).cuda(), *(each.cuda() for each in inputs))
    torch.testing.assert_close(found, run_crf(crf, *inputs), check_device=False, rtol=1e-4, atol=1e-4)


def test_the_crf_does_not_wait_for_the_host_at_each_step():
    def waits(length):
        crf, inputs = CRF(5).cuda(), [each.cuda() for each in crf_inputs(length)]
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            torch.cuda.set_sync_debug_mode("warn")
            try:
                run_crf(crf, *inputs)
            finally:
                torch.cuda.set_sync_debug_mode("default")
        return len(caught)

    assert waits(200) < waits(10) + 10


def test_the_tagger_gives_the_same_tags(context_folder, documents):
    data = load_tagged(documents)["test"][:]
    host, device = (Tagger.from_pretrained(context_folder, device=name) for name in ("cpu", "cuda"))
    given = {"sentences": data["tokens"], "documents": data["document_id"]}
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        assert device.tag_words(**given) == host.tag_words(**given)
        expected = [pytest.approx(dict(spans), abs=1e-3) for spans in host.find_spans(**given)]
        assert list(map(dict, device.find_spans(**given))) == expected
        assert [best[0][0] for best in device.n_best(n=2, **given)] == host.tag_words(**given)


def test_training_and_evaluation_run_there(context_folder, documents, capsys):
    assert "(cuda, " in (context_folder / "README.md").read_text()
    assert main(["evaluate", str(context_folder), str(documents), "--device", "cuda"]) == 0
    assert "with document context" in capsys.readouterr().out


def test_a_tagger_is_built_from_vectors_that_are_there():
    vectors = SkipGramModel.from_vectors(["the", "to"], torch.eye(2)).cuda()
    model, _ = build_tagger(load_tagged("sample")["train"], vectors)
    assert model.device.type == "cpu" and model.config.vector_size == 2
