import pytest

torch = pytest.importorskip("torch", reason="needs the train extra")

from unhiss.training.neural.muon import Muon  # noqa: E402


@pytest.mark.parametrize("shape", [(12, 40), (40, 12)])
def test_it_moves_as_torchs_own_does(shape):
    torch.manual_seed(0)
    start = torch.randn(shape)
    mine, theirs = (start.clone().requires_grad_() for _ in range(2))
    optimisers = (
        Muon([mine], weight_decay=0.1),
        torch.optim.Muon([theirs], weight_decay=0.1, adjust_lr_fn="match_rms_adamw"),
    )
    for _ in range(4):
        mine.grad = theirs.grad = torch.randn(shape)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = 0.1
            optimiser.step()
    assert (mine - theirs).norm() < 0.03 * (theirs - start).norm()
