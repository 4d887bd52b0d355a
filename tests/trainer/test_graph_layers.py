"""SGAS's layers against torch-geometric's, with copied weights."""

import pytest

torch = pytest.importorskip("torch")
peers = pytest.importorskip("torch_geometric.nn")

from nasrepo.trainer.networks.graph_layers import operation  # noqa: E402
from nasrepo.trainer.networks.message_passing import Linked, Nearest  # noqa: E402

WIDTH, CLOUDS, POINTS = 5, 2, 12
NAMES = ["edge_conv", "mr_conv", "gin", "semi_gcn", "gat", "sage", "rel_sage"]
normalize = torch.nn.functional.normalize


class Passing(peers.MessagePassing):
    """For the layers that torch-geometric has no class of."""

    def __init__(self, aggregation, send):
        super().__init__(aggr=aggregation)
        self.send = send

    def forward(self, x, edges):
        return self.propagate(edges, x=x)

    def message(self, x_i, x_j):
        return self.send(x_i, x_j)


def their_output(name, ours, x, edges, on_points):
    looped = torch.cat([edges, torch.arange(len(x)).expand(2, -1)], dim=1)
    if name.endswith("sage"):
        send = lambda own, other: ours.message(other - own if name == "rel_sage" else other)  # noqa: E731
        if on_points:
            gathered = Passing("max", lambda *pair: send(*pair).relu())(x, looped)
            return normalize(ours.update(torch.cat([x, gathered], 1)).relu())
        return normalize(ours.update(torch.cat([x, Passing("mean", send)(x, looped)], 1)))

    def finish(h):
        return ours.norm(h.relu())

    def unit(h):
        return finish(ours.linear(h))

    if name == "mr_conv":
        return unit(torch.cat([x, Passing("max", lambda own, other: other - own)(x, edges)], 1))
    if name in ("edge_conv", "gin"):
        return (peers.EdgeConv if name == "edge_conv" else peers.GINConv)(unit)(x, edges)
    if name == "semi_gcn" and on_points:
        return peers.SimpleConv("mean", "self_loop")(unit(x), edges)
    layer = (peers.GATConv if name == "gat" else peers.GCNConv)(WIDTH, WIDTH, bias=False)
    layer.lin.weight.data = torch.eye(WIDTH) if on_points else ours.linear.weight.data
    if name == "gat":
        layer.att_dst.data, layer.att_src.data = ours.attention.data[:, None, None]
    return layer(unit(x), edges) if on_points else finish(layer(x, edges))


@pytest.mark.parametrize("on_points", [False, True], ids=["graph", "points"])
@pytest.mark.parametrize("name", NAMES)
def test_layers_equal_torch_geometrics(name, on_points):
    torch.manual_seed(0)
    ours = operation(name, WIDTH, on_points)
    for weights in ours.parameters():
        weights.data.normal_()
    x = torch.randn(CLOUDS * POINTS, WIDTH, requires_grad=True)
    if on_points:
        clouds = x.view(CLOUDS, POINTS, WIDTH)
        neighbours = Nearest.of(clouds, 4, 2)
        edges = torch.stack([neighbours.rows.flatten(), torch.arange(len(x)).repeat_interleave(3)])
        found = ours(clouds, neighbours).flatten(0, 1)
    else:
        linked = (torch.rand(len(x), len(x)) < 0.2).triu(1)
        linked[0] = False  # a node without neighbours
        edges = (linked | linked.T).nonzero().T
        found = ours(x, Linked(edges, len(x)))
    pairs = [
        (output, *torch.autograd.grad(output.sin().sum(), x))
        for output in (found, their_output(name, ours, x, edges, on_points))
    ]
    torch.testing.assert_close(*pairs, rtol=1e-3, atol=1e-4)


def test_neighbours_are_every_other_of_the_nearest_in_their_own_cloud():
    clouds = torch.randn(CLOUDS, POINTS, 3)
    by_distance = torch.cdist(clouds, clouds).argsort(dim=2)[:, :, :8:2]
    by_distance[1] += POINTS
    assert torch.equal(Nearest.of(clouds, 4, 2).with_self.rows, by_distance)
