import pytest

from hf_lstmcrf.models import backend


@pytest.fixture(params=["kernels", "portable"], scope="module")
def either_path(request):
    """Run a module's tests once on the numba kernels and once on portable torch."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(backend, "has_kernels", lambda: request.param == "kernels")
        yield request.param
