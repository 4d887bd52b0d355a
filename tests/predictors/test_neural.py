import numpy as np
import pytest

import nasrepo
from nasrepo import NasrepoError
from nasrepo.predictors import build, parse
from nasrepo.predictors.base import Training
from nasrepo.repo_core.graphs.identity import candidates_of
from nasrepo.repo_core.progress import silent
from nasrepo.repo_core.spaces import SPACES

torch = pytest.importorskip("torch")
SPACE = SPACES["nasbench101"]


@pytest.fixture
def graphs():
    return candidates_of(SPACE, nasrepo.sample(SPACE.name, 12)["spelling"].to_list())


def size(description):
    return sum(each.numel() for each in parse(description)[1].network(SPACE, 7).parameters())


def test_published_parameter_counts():
    assert size("pinat") == 553_840
    assert size("pinat") - size("pinat:pite=false") == 79_024
    assert size("pinat") - size("pinat:positional=false") == 7 * 80 + 80
    assert size("pinat:pine=true") < size("pinat")
    assert size("tnasp") == size("pinat:pite=false,pisa=false")
    assert size("npnas") == 102_944


def test_a_set_layer_follows_its_definition():
    from nasrepo.predictors.neural.pinat_network import SetLayer

    torch.manual_seed(0)
    layer, x = SetLayer(5, 4, 3), torch.randn(2, 6, 5)
    members = (torch.rand(2, 6, 6) < 0.4).float().tril(-1) + torch.eye(6)
    for weights in (layer.shift, layer.bias):
        torch.nn.init.normal_(weights)
    phi = torch.nn.LeakyReLU(0.2)
    z = torch.einsum("gjd,tcd->gjtc", x, layer.project)
    s = torch.einsum("gij,gjtc->gitc", members, phi(layer.scale * z + layer.shift))
    y = layer.gain * phi(torch.einsum("trc,gitc->girc", layer.mix, s) + layer.bias)
    torch.testing.assert_close(layer(x, members), y)


@pytest.mark.parametrize("positional", [False, True])
def test_only_the_positional_encoding_sees_the_vertex_order(graphs, positional):
    network = build("pinat", {"positional": positional}).network(SPACE, 7).eval()
    shuffled = graphs.reordered(np.tile([3, 0, 6, 1, 5, 2, 4], (len(graphs), 1)))
    first, second = (
        network(torch.tensor(each.adjacency).float(), torch.tensor(each.operations).long())
        for each in (graphs, shuffled)
    )
    assert torch.allclose(first, second, atol=1e-5) != positional


def test_each_setting_changes_the_fit_and_not_the_callers_random_state(graphs):
    training, state = Training(SPACE, graphs, np.arange(12.0), 0), torch.get_rng_state()
    changes = [
        "loss=mse",
        "loss=hinge",
        "loss=bce,augment=false",
        "augment=true",
        "pine=true",
        "schedule=cosine",
    ]
    fits = [
        parse(f"pinat:epochs=2,augment=false,{each}")[1].fit(training, silent) for each in changes
    ]
    assert len({fit.predict(graphs).tobytes() for fit in fits}) == len(changes)
    assert torch.equal(state, torch.get_rng_state())
    with pytest.raises(NasrepoError, match="no loss 'l1'"):
        parse("pinat:loss=l1")
