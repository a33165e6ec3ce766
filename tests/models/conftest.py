import pytest

from hf_lstmcrf.models import ops


@pytest.fixture(params=["kernels", "portable"], scope="module")
def either_path(request):
    """Run a module's tests once on the numba kernels and once on portable torch."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ops, "KERNELS", ops.KERNELS if request.param == "kernels" else {})
        yield request.param
