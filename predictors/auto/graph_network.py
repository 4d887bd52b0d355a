"""A small message-passing network beside the graph's features, for a thousand labels and more.

It is written on numpy, gradients included, so that the default model does not need torch.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from nasrepo.repo_core.graph_batches import ABSENT, Array, Graphs

Weights = dict[str, Array]

_WIDTH, _ROUNDS, _HEAD = 64, 3, (192, 96)
_KINDS = 5
"""Of message: a vertex's own state, and sums and shares from before it and from after it."""
_BATCH, _EPOCHS, _MAX_STEPS = 128, 60, 20_000
_EPOCHS_WITHOUT_FEATURES = 100
_RATE, _DECAY, _WARM_UP = 4e-3, 0.1, 0.2
_HUBER = 0.15


def initial(n_codes: int, n_features: int, rng: np.random.Generator) -> Weights:
    """The initial weights. Each layer is a matrix whose last row is its bias."""
    shapes = {f"round{at}": (_KINDS * _WIDTH, _WIDTH) for at in range(_ROUNDS)}
    sizes = (n_features + _WIDTH, *_HEAD, 1)
    shapes |= {f"head{at}": (sizes[at], sizes[at + 1]) for at in range(len(sizes) - 1)}
    weights = {
        name: rng.uniform(-1, 1, (inputs + 1, outputs)) / np.sqrt(inputs)
        for name, (inputs, outputs) in shapes.items()
    }
    weights["embedding"] = rng.uniform(-0.6, 0.6, (n_codes, _WIDTH))
    return {name: array.astype(np.float32) for name, array in weights.items()}


def forward(
    weights: Weights, graphs: Graphs, features: Array
) -> tuple[Array, Callable[[Array], Weights]]:
    """The scores, and the function from a loss's slope at them to the weights' gradients.

    A network that was trained without features passes over them.
    """
    messages, pooling = _operators(graphs)
    codes, tape = graphs.operations.ravel(), {}

    def layer(name: str, inputs: Array) -> Array:
        outputs = inputs @ weights[name][:-1]
        outputs += weights[name][-1]
        gate = None
        if name != f"head{len(_HEAD)}":  # SiLU
            gate = np.tanh(outputs * 0.5) * 0.5 + 0.5
            outputs *= gate
        tape[name] = inputs, gate, outputs
        return outputs

    states = weights["embedding"][codes]
    for at in range(_ROUNDS):
        states = states + layer(f"round{at}", (messages @ states).reshape(len(states), -1))
    hidden = np.hstack(
        [pooling @ states, features[:, : len(weights["head0"]) - 1 - _WIDTH]], dtype=np.float32
    )
    for at in range(len(_HEAD) + 1):
        hidden = layer(f"head{at}", hidden)

    def backward(slope: Array) -> Weights:
        gradients = {}

        def through(name: str, slope: Array) -> Array:
            inputs, gate, outputs = tape[name]
            if gate is not None:
                slope = slope * (gate + outputs * (1 - gate))
            gradients[name] = np.vstack([inputs.T @ slope, slope.sum(axis=0)])
            return slope @ weights[name][:-1].T

        slope = slope[:, None].astype(np.float32)
        for at in reversed(range(len(_HEAD) + 1)):
            slope = through(f"head{at}", slope)
        slope = pooling.T @ slope[:, :_WIDTH]
        for at in reversed(range(_ROUNDS)):
            slope = slope + messages.T @ through(f"round{at}", slope).reshape(-1, _WIDTH)
        gradients["embedding"] = (codes == np.arange(len(weights["embedding"]))[:, None]) @ slope
        return gradients

    return hidden[:, 0], backward


def train(
    n_codes: int,
    graphs: Graphs,
    features: Array,
    targets: Array,
    rng: np.random.Generator,
    report: Callable[[float], None],
) -> Weights:
    """AdamW on the Huber loss, with a rate that rises and then falls along a cosine."""
    weights = initial(n_codes, features.shape[1], rng)
    means, squares = ({name: np.zeros_like(each) for name, each in weights.items()} for _ in "ms")
    epochs = _EPOCHS if features.shape[1] else _EPOCHS_WITHOUT_FEATURES
    steps = min(epochs * len(targets) // _BATCH, _MAX_STEPS)
    passes = range(-(-steps * _BATCH // len(targets)))
    order = np.concatenate([rng.permutation(len(targets)) for _ in passes])
    for step, rows in enumerate(order[: steps * _BATCH].reshape(steps, _BATCH), 1):
        scores, backward = forward(weights, graphs[rows], features[rows])
        gradients = backward(np.clip((scores - targets[rows]) / _HUBER, -1, 1) / _BATCH)
        done = step / steps
        falling = (1 + np.cos(np.pi * (done - _WARM_UP) / (1 - _WARM_UP))) / 2
        rate = float(_RATE * (done / _WARM_UP if done < _WARM_UP else falling))
        corrected = rate * (1 - 0.999**step) ** 0.5 / (1 - 0.9**step)
        for name, gradient in gradients.items():
            means[name] += 0.1 * (gradient - means[name])
            squares[name] += 0.001 * (gradient * gradient - squares[name])
            weights[name] *= 1 - rate * _DECAY
            weights[name] -= corrected * means[name] / (np.sqrt(squares[name]) + 1e-9)
        report(done)
    return weights


def _operators(graphs: Graphs) -> tuple[Any, Any]:
    """Sparse matrices from all vertices' states to their messages, and to each graph's sum."""
    from scipy.sparse import csr_array

    size = graphs.operations.size
    graph, source, target = np.nonzero(graphs.adjacency)
    arcs = graphs.adjacency[graph, source, target]
    source, target = source + graph * graphs.width, target + graph * graphs.width
    shares = arcs / np.bincount(target, arcs, size)[target]
    present = np.flatnonzero(graphs.operations != ABSENT)
    receivers = [present, target, source, target, source]
    rows = np.concatenate([_KINDS * each + kind for kind, each in enumerate(receivers)])
    senders = np.concatenate([present, source, target, source, target])
    ones = np.ones(len(present), np.float32)
    factors = np.concatenate([ones, arcs / 2, arcs / 2, shares, shares], dtype=np.float32)
    return (
        csr_array((factors, (rows, senders)), (_KINDS * size, size)),
        csr_array((ones / 8, (present // graphs.width, present)), (len(graphs), size)),
    )
