"""Against published parameter counts, and against other people's networks with copied weights."""

import gzip
import json
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import nasrepo
from nasrepo import NasrepoError
from nasrepo.repo_core.spaces import get_space
from nasrepo.workflows.networks import network
from tests.support.samples import CHAIN, FORK, NO_PATH, B, cell

torch = pytest.importorskip("torch")

from nasrepo.trainer.networks import Design  # noqa: E402
from nasrepo.trainer.networks.cells import DropPath  # noqa: E402
from nasrepo.trainer.networks.layers import AveragePool  # noqa: E402
from nasrepo.trainer.shapes import Shape  # noqa: E402


def genotype(normal, reduce=None, **concats):
    """From texts such as `sep_conv_3x3:0 skip_connect:1`."""
    cells = {"normal": normal, "reduce": reduce}
    pairs = {
        name: [[edge.split(":")[0], int(edge[-1])] for edge in text.split()]
        for name, text in cells.items()
        if text
    }
    return json.dumps(pairs | concats)


DARTS_V2 = genotype(
    "sep_conv_3x3:0 sep_conv_3x3:1 sep_conv_3x3:0 sep_conv_3x3:1 "
    "sep_conv_3x3:1 skip_connect:0 skip_connect:0 dil_conv_3x3:2",
    "max_pool_3x3:0 max_pool_3x3:1 skip_connect:2 max_pool_3x3:1 "
    "max_pool_3x3:0 skip_connect:2 skip_connect:2 max_pool_3x3:1",
)
PINAT = genotype(
    "sep_conv_3x3:0 sep_conv_5x5:1 sep_conv_3x3:0 dil_conv_5x5:2 "
    "skip_connect:0 dil_conv_5x5:1 sep_conv_3x3:0 dil_conv_3x3:2",
    "sep_conv_3x3:0 sep_conv_3x3:1 skip_connect:0 dil_conv_3x3:1 "
    "avg_pool_3x3:2 skip_connect:3 max_pool_3x3:0 dil_conv_5x5:3",
)
UNUSUAL = genotype(
    "conv_7x1_1x7:0 none:1 sep_conv_7x7:2 sep_conv_7x7:2 none:0 none:1 "
    "avg_pool_3x3:3 sep_conv_3x3:4",
    "conv_3x1_1x3:1 avg_pool_3x3:0 conv_7x1_1x7:0 none:2 dil_conv_3x3:2 skip_connect:1",
    normal_concat=[3, 4, 5],
    reduce_concat=[3, 4],
)
RARE = genotype(
    "dil_sep_conv_3x3:0 conv_1x1:1 conv_3x3:2 max_pool_5x5:1",
    "max_pool_7x7:0 conv_3x3:1 dil_sep_conv_3x3:1 conv_1x1:0",
    normal_concat=[0, 3, 3],
    reduce_concat=[1, 2],
)
PINAT_S = ",".join(
    "identity" if kernel == "-" else f"k{kernel}e3"
    for kernel in "75-3335373555 3-355777".replace(" ", "")
)
PINAT_PPI = genotype("conv_1x1:0 gin:1 gat:1 edge_conv:2 mr_conv:0 edge_conv:2")
PINAT_MODELNET = genotype("gat:0 edge_conv:1 sage:1 skip_connect:2 mr_conv:2 gin:3")


def parameters(arch, space, **options):
    with torch.device("meta"):
        return sum(each.numel() for each in network(arch, space, **options).parameters())


@pytest.mark.parametrize(
    ("space", "arch", "options", "count"),
    [
        ("nasbench101", "0100:input,output", {}, 882_570),
        ("nasbench101", CHAIN, {}, 10_177_674),
        ("nasbench101", FORK, {}, 2_040_231),
        ("nasbench201", cell("333311"), {}, 73_306 + 4 * 243_040 + 2 * 28_000),
        ("nasbench201", NO_PATH, {"task": "cifar100"}, 73_306 + 3 * 243_040 + 5_850),
        ("nasbench201", cell("sp0sp0"), {"task": "ImageNet16-120"}, 73_306 + 7_150),
        ("darts", DARTS_V2, {}, 3_349_342),
        ("darts", DARTS_V2, {"recipe": "darts"}, 3_349_342 + 476_426),
        ("darts", DARTS_V2, {"task": "imagenet"}, 4_718_752),
        ("darts", PINAT, {}, 3_645_694),
        ("darts", PINAT, {"task": "imagenet", "recipe": "pinat"}, 5_151_520 + 1_260_776),
        ("proxyless", ",".join(["k3e3"] * 21), {}, 3_191_928),
        ("proxyless", ",".join(["k7e6"] * 21), {}, 5_103_336),
        ("proxyless", PINAT_S, {}, 3_232_512),
        ("proxyless", PINAT_S, {"recipe": "pinat"}, 5_181_088),
        ("sgas-ppi", PINAT_PPI, {}, 21_869_810),
        ("sgas-modelnet", PINAT_MODELNET, {}, 3_954_088),
    ],
    ids=lambda value: str(value)[:12],
)
def test_published_parameter_counts(space, arch, options, count):
    assert parameters(arch, space, **options) == count


def test_nasbench101_has_the_stored_parameter_counts(data):
    """benchmarks/training.py checks a thousand."""
    rows = pl.read_csv(data / "nasbench101.csv.gz", infer_schema=False, n_rows=4000).sample(
        15, seed=0
    )
    for row in rows.iter_rows(named=True):
        found = parameters(f"{row['matrix']}:{row['ops']}", "nasbench101")
        assert found == int(row["trainable_parameters"])


@pytest.mark.parametrize(
    "space", ["nasbench201", "darts", "proxyless", "sgas-ppi", "sgas-modelnet"]
)
def test_networks_have_the_parameters_that_their_space_computes(space):
    spellings = nasrepo.sample(space, 4)["spelling"].to_list() + [UNUSUAL, RARE] * (
        space == "darts"
    )
    counted = [parameters(spelling, space) for spelling in spellings]
    assert counted == get_space(space).parameters(spellings).tolist()


def test_published_genotypes_run(data):
    named = (data / "darts_named.jsonl").read_text().splitlines()[:2]
    with gzip.open(data / "darts_cdp100.jsonl.gz", "rt") as file:
        lines = [*named, file.readline()]
    for row in map(json.loads, lines):
        arch = json.dumps({key: row[key] for key in row if key.startswith(("normal", "reduce"))})
        assert network(arch, channels=4, cells=3)(torch.randn(2, 3, 32, 32)).shape == (2, 10)


@pytest.mark.parametrize(("widths", "millions"), [({}, 252), ({"recipe": "pinat"}, 445)])
def test_flops_are_the_published_multiply_adds(widths, millions):
    design = Design(get_space("proxyless"), Shape("images", 3, 1000, 224), {})
    assert round(design.costs(network(PINAT_S, **widths))["flops"] / 1e6) == millions


def copy_weights(pairs):
    """Randomise their layers, statistics included, and give ours the same, in order."""
    kinds = (torch.nn.Conv2d, torch.nn.BatchNorm2d, torch.nn.Linear)
    for pair in pairs:
        ours, theirs = ([m for m in each.modules() if isinstance(m, kinds)] for each in pair)
        for our, their in zip(ours, theirs, strict=True):
            if isinstance(their, torch.nn.BatchNorm2d):
                for values in (their.weight, their.bias, their.running_mean, their.running_var):
                    values.data.uniform_(0.5, 1.5)
            our.load_state_dict(their.state_dict())


def assert_same(ours, theirs, images, logits_of=lambda output: output):
    """Logits and their gradient by the input, training and not, in both memory formats."""
    ours, theirs = ours.double(), theirs.double()
    for training, layout in ((False, torch.contiguous_format), (True, torch.channels_last)):
        found = []
        for module, read in ((ours, lambda output: output), (theirs, logits_of)):
            x = images.double().contiguous(memory_format=layout).requires_grad_()
            output = read(module.train(training)(x))
            logits = output if torch.is_tensor(output) else torch.cat(list(output))
            found.append(
                (logits, *torch.autograd.grad(logits.sin().sum(), x, materialize_grads=True))
            )
        torch.testing.assert_close(*found)


@pytest.mark.parametrize("arch", [B, NO_PATH, cell("0130p1"), cell("p1s3ps"), cell("3p0000")])
def test_nasbench201_equals_xautodl(arch):
    models = pytest.importorskip("xautodl.models")
    theirs = models.get_cell_based_tiny_net(
        {"name": "infer.tiny", "C": 4, "N": 2, "arch_str": arch, "num_classes": 10}
    )
    ours = network(arch, channels=4, cells=2)
    copy_weights([(ours, theirs)])
    assert_same(ours, theirs, torch.randn(3, 3, 16, 16), lambda output: output[1])


@pytest.mark.parametrize(
    ("arch", "task"), [(DARTS_V2, "cifar10"), (UNUSUAL, "cifar10"), (PINAT, "imagenet")], ids="abc"
)
def test_darts_equals_xautodl(arch, task):
    peers = pytest.importorskip("xautodl.nas_infer_model.DXYs")
    fields = {}
    for name, read in zip(("normal", "reduce"), get_space("darts").read(arch), strict=True):
        fields[name] = list(zip(read.edges[::2], read.edges[1::2], strict=True))
        fields[f"{name}_concat"] = read.concat
    ours = network(arch, task=task, classes=10, channels=4, cells=5, auxiliary=True)
    if task == "imagenet":
        theirs = peers.ImageNet(4, 1, True, SimpleNamespace(**fields), 10)
        theirs.auxiliary_head.features[6] = torch.nn.Identity()  # DARTS's own has no such layer
        stems = [(ours.stem, theirs.stem0), (ours.second_stem, theirs.stem1)]
    else:
        theirs = peers.CifarNet(4, 1, 3, True, SimpleNamespace(**fields), 10)
        stems = [(ours.stem, theirs.stem)]
    heads = [(ours.classifier, theirs.classifier), (ours.auxiliary, theirs.auxiliary_head)]
    copy_weights([*stems, (ours.cells, theirs.cells), *heads])
    side = 224 if task == "imagenet" else 32
    assert_same(ours, theirs, torch.randn(2, 3, side, side), lambda output: output[1])


@pytest.mark.parametrize("seed", range(4))
def test_nasbench101_equals_nasbench_pytorch(seed):
    model = pytest.importorskip("nasbench_pytorch.model")
    # Three vertices share 7 channels, and a wider one feeds a narrower one.
    uneven = "0110100101000010000100000:input,conv3x3-bn-relu,maxpool3x3,conv1x1-bn-relu,output"
    uneven = uneven.replace("0110100101", "0101100101")
    arch = nasrepo.sample("nasbench101", 4)["spelling"][seed] if seed else uneven
    matrix, names = arch.split(":")
    rows = np.array(list(matrix), int).reshape(len(names.split(",")), -1)
    theirs = model.Network((rows, names.split(",")), stem_out_channels=7, num_modules_per_stack=2)
    ours = network(arch, channels=7, cells=2)
    copy_weights([(ours, theirs)])
    assert_same(ours, theirs, torch.randn(2, 3, 8, 8))


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("size", [(6, 6), (5, 7), (1, 1)])
def test_the_average_pool_avoids_the_padded_backward_kernel(stride, size):
    x = torch.randn(2, 3, *size).contiguous(memory_format=torch.channels_last).requires_grad_()
    ours = AveragePool(stride)(x)
    theirs = torch.nn.functional.avg_pool2d(x, 3, stride, 1, count_include_pad=False)
    gradients = [torch.autograd.grad(each.sin().sum(), x) for each in (ours, theirs)]
    torch.testing.assert_close((ours, gradients[0]), (theirs, gradients[1]))
    assert "AvgPool2D" in theirs.grad_fn.name()
    assert "AvgPool2D" not in ours.grad_fn.name()


@pytest.mark.parametrize("space", ["nasbench101", "nasbench201", "darts", "proxyless"])
def test_images_of_odd_sizes_fit(space):
    arch = RARE if space == "darts" else nasrepo.sample(space, 1)["spelling"][0]
    assert network(arch, space, task="cifar10", recipe="quick")(
        torch.randn(2, 3, 13, 13)
    ).shape == (2, 10)


def test_drop_path_is_per_example_rescales_and_spares_identities():
    dropper = DropPath(0.4)
    dropper.ramp(0.5)
    masks = dropper(50, torch.zeros(400, 3, 2, 2))
    assert masks.shape == (50, 400, 1, 1, 1)
    assert masks.unique().tolist() == [0, 1.25]
    assert masks.mean().item() == pytest.approx(1, abs=0.02)
    for operation, is_spared in (("skip_connect", True), ("gin", False)):
        arch = genotype(f"{operation}:0 {operation}:1")
        built = network(arch, "sgas-ppi", channels=4, cells=1, drop_path=0.5)
        inputs = torch.randn(20, 50), torch.tensor([[0, 1], [1, 0]])
        assert torch.equal(built(*inputs), built(*inputs)) == is_spared


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"chanels": 4}, "Did you mean 'channels'"),
        ({"cells": 10**6}, "from 1 to 256"),
        ({"cells": 2}, "3 cells"),
        ({"drop_path": 1}, "under 1"),
        ({"task": "ppi"}, "read images, but the task has graphs"),
        ({"task": "cifar1"}, "Did you mean 'cifar10'"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(NasrepoError, match=message):
        network(DARTS_V2, **options)
