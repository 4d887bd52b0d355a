"""From a spelling to a torch module.

A builder takes `(space, spelling, shape, **settings)`. One that also has `choose(space, spelling)`
builds its space's supernet from the spelling None, and `choose` then sets the path through it.
"""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points
from typing import Any

import torch
from torch import nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from nasrepo.repo_core.errors import NasrepoError, quote, unknown
from nasrepo.repo_core.spaces import Space
from nasrepo.trainer.shapes import Shape

ENTRY_POINTS = "nasrepo.workflows.networks"
BUILDERS = {
    "nasbench101": "nasbench101:Network",
    "nasbench201": "nasbench201:Network",
    "darts": "darts:Network",
    "proxyless": "proxyless:Network",
    "sgas-ppi": "sgas:GraphNetwork",
    "sgas-modelnet": "sgas:PointNetwork",
}
MAX_CELLS, MAX_WIDTH = 256, 8192
_SAMPLE_NODES = 2


def builder(space: Space) -> Callable[..., nn.Module]:
    if space.name in BUILDERS:
        return EntryPoint(space.name, f"{__name__}.{BUILDERS[space.name]}", ENTRY_POINTS).load()
    for point in entry_points(group=ENTRY_POINTS, name=space.name):
        try:
            return point.load()
        except (ImportError, AttributeError) as error:
            raise NasrepoError(
                f"{space.name}'s builder, {point.value}, does not load: {error}."
            ) from None
    raise NasrepoError(
        f"No installed package builds {space.name}'s networks. Register a builder under the "
        f"entry point {ENTRY_POINTS}, with the name {space.name}: see docs/training.md."
    )


@dataclass(frozen=True)
class Design:
    """The space, input shape and settings with which a spelling is built into a network."""

    space: Space
    shape: Shape
    settings: Mapping[str, Any]

    def __post_init__(self) -> None:
        build = builder(self.space)
        if (kind := getattr(build, "kind", self.shape.kind)) != self.shape.kind:
            raise NasrepoError(
                f"{self.space.name}'s networks read {kind}, but the task has {self.shape.kind}."
            )
        known = dict(list(inspect.signature(build).parameters.items())[3:])
        takes_any = any(each.kind is each.VAR_KEYWORD for each in known.values())
        for name, value in self.settings.items():
            if name not in known and not takes_any:
                raise unknown(f"{self.space.name} network setting", name, known)
            if self.space.name in BUILDERS:
                _check(name, value, known[name].default)

    def build(self, spelling: str | None) -> nn.Module:
        try:
            return builder(self.space)(self.space, spelling, self.shape, **self.settings)
        except ValueError as error:
            raise NasrepoError(f"The {self.space.name} network cannot be built: {error}.") from None

    def costs_of(self, spelling: str) -> dict[str, float]:
        with torch.random.fork_rng(devices=[]):
            return self.costs(self.build(self.space.parse([spelling]).spellings[0]))

    def costs(self, network: nn.Module) -> dict[str, float]:
        """Parameters without the auxiliary head, and multiply-adds for one example or node."""
        parameters = sum(
            weights.numel()
            for name, weights in network.named_parameters()
            if not name.startswith("auxiliary.")
        )
        kind, channels, _, size = self.shape
        sample, count = [torch.zeros(1, size, channels)], 1
        if kind == "images":
            sample = [torch.zeros(1, channels, size, size)]
        elif kind == "graphs":
            sample = [torch.zeros(_SAMPLE_NODES, channels), torch.tensor([[0, 1], [1, 0]])]
            count = _SAMPLE_NODES
        was_training = network.training
        with torch.no_grad(), _MultiplyAdds() as counter:
            network.eval()(*sample)
        network.train(was_training)
        return {"params": parameters, "flops": counter.total // count}


class _MultiplyAdds(TorchFunctionMode):
    """Counts those of convolutions and linear layers. torch's counter takes seconds to import."""

    total = 0

    def __torch_function__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        if func in (F.conv1d, F.conv2d, F.conv3d, F.linear):
            weight = args[1] if args[1:] else kwargs["weight"]
            self.total += result.numel() * weight[0].numel()
        return result


def _check(name: str, value: Any, default: Any) -> None:
    most = MAX_CELLS if name == "cells" else MAX_WIDTH
    if isinstance(default, bool):
        sound, wanted = isinstance(value, bool), "true or false"
    elif isinstance(default, float):
        sound, wanted = type(value) in (int, float) and 0 <= value < 1, "a number from 0 to under 1"
    else:
        several = isinstance(default, tuple)
        numbers = value if several and isinstance(value, list | tuple) else [value]
        sound = (numbers is value) == several and all(
            type(number) is int and 1 <= number <= most for number in numbers
        )
        wanted = f"{'a list of whole numbers' if several else 'a whole number'} from 1 to {most:,}"
    if not sound:
        raise NasrepoError(f"The network's {name} is {quote(value)}, but must be {wanted}.")
