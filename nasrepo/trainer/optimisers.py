"""The update rules. Their state and learning rate are tensors that never move, as a CUDA graph
and a checkpoint both need."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam
from torch.optim.sgd import sgd

from nasrepo.trainer.recipes import Recipe

_RMS_DECAY, _RMS_EPSILON = 0.9, 1.0


def learning_rate(recipe: Recipe, epochs_done: float) -> float:
    done = epochs_done if recipe.schedule_by == "step" else math.floor(epochs_done)
    if recipe.schedule == "cosine":
        share = (1 + math.cos(math.pi * done / recipe.epochs)) / 2
    elif recipe.schedule == "exponential":
        share = recipe.epoch_factor**done
    else:
        # PINAT's decay stops short of zero, and spends its tail going down from its last value.
        tail = recipe.tail_epochs if recipe.tail_epochs < recipe.epochs else 0
        main = recipe.epochs - tail
        share = 1 - done / main if done < main else (recipe.epochs - done) / (main * tail)
    rate = recipe.final_learning_rate + (recipe.learning_rate - recipe.final_learning_rate) * share
    return rate * min((math.floor(done) + 1) / max(recipe.warmup_epochs, 1), 1)


class Optimiser:
    """An update rule. It skips weights without a gradient, such as those off a supernet's path."""

    def __init__(self, weights: Iterable[Tensor], recipe: Recipe) -> None:
        self.weights, self.recipe = list(weights), recipe
        device = self.weights[0].device
        self.rate = torch.zeros((), device=device)
        self.state = {"momentum": [torch.zeros_like(each) for each in self.weights]}
        if recipe.optimizer == "adam":
            self.state["square"] = [torch.zeros_like(each) for each in self.weights]
            self.state["steps"] = [torch.zeros((), device=device) for _ in self.weights]
        elif recipe.optimizer == "rmsprop":
            self.state["square"] = [torch.ones_like(each) for each in self.weights]

    def tensors(self) -> dict[str, Tensor]:
        return {f"{n}.{at}": each for n, kind in self.state.items() for at, each in enumerate(kind)}

    @torch.no_grad()
    def step(self) -> None:
        """Update the weights, and drop their gradients."""
        live = [at for at, each in enumerate(self.weights) if each.grad is not None]
        if self.recipe.clip:
            weights = [self.weights[at] for at in live]
            torch.nn.utils.clip_grad_norm_(weights, self.recipe.clip, foreach=True)
        spared = [] if self.recipe.decay_norms else [n for n in live if self.weights[n].dim() == 1]
        decayed = sorted(set(live) - set(spared))
        for group, decay in ((decayed, self.recipe.weight_decay), (spared, 0.0)):
            if group:
                self._update(group, decay)
        for at in live:
            self.weights[at].grad = None

    def _update(self, group: list[int], decay: float) -> None:
        weights = [self.weights[at] for at in group]
        gradients = [each.grad for each in weights if each.grad is not None]
        state = {name: [kind[at] for at in group] for name, kind in self.state.items()}
        shared: dict[str, Any] = {
            "lr": self.rate,
            "weight_decay": decay,
            "fused": True,
            "maximize": False,
        }
        if self.recipe.optimizer == "sgd":
            sgd(
                weights,
                gradients,
                list(state["momentum"]),
                momentum=self.recipe.momentum,
                dampening=0.0,
                nesterov=self.recipe.nesterov,
                **shared,
            )
        elif self.recipe.optimizer == "adam":
            adam(
                weights,
                gradients,
                state["momentum"],
                state["square"],
                [],
                state["steps"],
                beta1=self.recipe.momentum,
                beta2=0.999,
                eps=1e-8,
                amsgrad=False,
                **shared,
            )
        else:
            # TensorFlow's RMSProp, which NAS-Bench-101 used: epsilon stands inside the root, the
            # mean square starts at one, and the learning rate goes into the momentum.
            torch._foreach_add_(gradients, weights, alpha=decay)
            torch._foreach_mul_(state["square"], _RMS_DECAY)
            torch._foreach_addcmul_(state["square"], gradients, gradients, value=1 - _RMS_DECAY)
            roots = torch._foreach_add(state["square"], _RMS_EPSILON)
            torch._foreach_sqrt_(roots)
            torch._foreach_mul_(gradients, self.rate)
            torch._foreach_mul_(state["momentum"], self.recipe.momentum)
            torch._foreach_addcdiv_(state["momentum"], gradients, roots)
            torch._foreach_sub_(weights, state["momentum"])
