"""Passing messages along a graph's edges, or among the nearest points of a cloud.

Messages are always 32-bit: in half precision, a sum of hundreds loses its later terms.
"""

from functools import cached_property
from typing import Protocol

import torch
from torch import Tensor


class Neighbours(Protocol):
    @property
    def with_self(self) -> "Neighbours":
        """The same, with each node among its own neighbours."""

    def sources(self, x: Tensor) -> Tensor:
        """For each edge, the neighbour's row of `x`."""

    def targets(self, x: Tensor) -> Tensor:
        """For each edge, the receiving node's row."""

    def sum(self, messages: Tensor) -> Tensor: ...

    def max(self, messages: Tensor) -> Tensor:
        """The maximum of each node's messages; zero for a node without neighbours."""


class Linked(Neighbours):
    """Neighbours along a graph's edges, which have no loops. Features are [node, channel]."""

    def __init__(self, edges: Tensor, n_nodes: int) -> None:
        self.edges, self.n_nodes = edges, n_nodes

    @cached_property
    def with_self(self) -> "Linked":
        loops = torch.arange(self.n_nodes, device=self.edges.device).expand(2, -1)
        return Linked(torch.cat([self.edges, loops], dim=1), self.n_nodes)

    @cached_property
    def degrees(self) -> Tensor:
        return self.sum(torch.ones((self.edges.shape[1], 1), device=self.edges.device))

    def sources(self, x: Tensor) -> Tensor:
        return x.float().index_select(0, self.edges[0])

    def targets(self, x: Tensor) -> Tensor:
        return x.float().index_select(0, self.edges[1])

    def sum(self, messages: Tensor) -> Tensor:
        return self._zeros(messages).index_add(0, self.edges[1], messages)

    def max(self, messages: Tensor) -> Tensor:
        index = self.edges[1, :, None].expand_as(messages)
        # The gradient is shared among all that equal the maximum, the starting value included.
        lowest = self._zeros(messages).fill_(-torch.inf)
        found = lowest.scatter_reduce(0, index, messages, "amax")
        return found.masked_fill(self.degrees == 0, 0)

    def _zeros(self, messages: Tensor) -> Tensor:
        return messages.new_zeros((self.n_nodes, messages.shape[1]))


class Nearest(Neighbours):
    """Neighbours among a cloud's nearest points. Features are [cloud, point, channel].

    `rows` numbers the points of all clouds together.
    """

    def __init__(self, rows: Tensor, skipped: int = 1) -> None:
        self.all_rows, self.rows = rows, rows[:, :, skipped:]

    @classmethod
    def of(cls, x: Tensor, k: int, dilation: int) -> "Nearest":
        """Each point itself, and then every `dilation`-th nearest point, `k` in all."""
        clouds, points, _ = x.shape
        with torch.no_grad(), torch.autocast(x.device.type, enabled=False):
            x = x.float()
            closeness = torch.baddbmm(x.square().sum(dim=2)[:, None], x, x.mT, beta=-1, alpha=2)
            closeness.diagonal(dim1=1, dim2=2).fill_(torch.inf)
            nearest = closeness.topk(k * dilation, dim=2).indices[:, :, ::dilation]
        return cls(nearest + points * torch.arange(clouds, device=x.device)[:, None, None])

    @property
    def with_self(self) -> "Nearest":
        return Nearest(self.all_rows, skipped=0)

    def sources(self, x: Tensor) -> Tensor:
        rows = x.float().flatten(0, 1).index_select(0, self.rows.flatten())
        return rows.view(*self.rows.shape, -1)

    def targets(self, x: Tensor) -> Tensor:
        return x.float()[:, :, None]

    def sum(self, messages: Tensor) -> Tensor:
        return messages.sum(dim=2)

    def max(self, messages: Tensor) -> Tensor:
        return messages.max(dim=2).values
