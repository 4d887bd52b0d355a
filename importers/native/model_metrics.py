"""NAS-Bench-101's protobuf message `ModelMetrics`, which holds the results of one training."""

import math
from collections.abc import Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from google.protobuf import (
    descriptor_pb2,
    descriptor_pool,
    message,
    message_factory,
    unknown_fields,
)

from nasrepo.repo_core.graph_batches import Array

_EVALUATIONS = 3
"""A network is evaluated before its training, halfway through, and at the end."""
_EVALUATION_FIELDS = (
    "current_epoch",
    "training_time",
    "train_accuracy",
    "validation_accuracy",
    "test_accuracy",
)
_LAST_OFFICIAL_FIELD = 3


class DamagedMessageError(Exception):
    """The message at `index` is not a `ModelMetrics` with three evaluations."""

    def __init__(self, index: int) -> None:
        self.index = index


class Trainings(NamedTuple):
    """The content of a batch of messages. A field that a message lacks is NaN."""

    params: Array
    epochs: Array
    """[message, evaluation]: the epoch of each evaluation."""
    curves: Array
    """[message, metric, evaluation]: training time, then train, validation and test accuracy."""


def _message_class() -> Any:
    """Build the class at run time from the fields of `model_metrics.proto` that are read."""
    field = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="model_metrics.proto", syntax="proto2")
    fields = file.message_type.add(name="EvaluationData").field
    for number, name in enumerate(_EVALUATION_FIELDS, 1):
        # With this default, an absent field reads as a gap and not as zero.
        fields.add(name=name, number=number, type=field.TYPE_DOUBLE, default_value="nan")
    fields = file.message_type.add(name="ModelMetrics").field
    fields.add(
        name="evaluation_data",
        number=1,
        type=field.TYPE_MESSAGE,
        type_name="EvaluationData",
        label=field.LABEL_REPEATED,
    )
    fields.add(name="trainable_parameters", number=2, type=field.TYPE_INT64)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("ModelMetrics"))


_ModelMetrics = _message_class()


def parse(messages: Sequence[bytes]) -> Trainings:
    """Parse a batch of serialised messages.

    Raises:
        DamagedMessageError: One of them cannot be parsed, or lacks its three evaluations.
    """
    params: list[float] = []
    values: list[float] = []
    values_of = attrgetter(*_EVALUATION_FIELDS)
    for index, serialised in enumerate(messages):
        try:
            metrics = _ModelMetrics.FromString(serialised)
        except message.DecodeError:
            raise DamagedMessageError(index) from None
        evaluations = metrics.evaluation_data
        if len(evaluations) != _EVALUATIONS:
            raise DamagedMessageError(index)
        for evaluation in evaluations[:]:  # a slice is a list, which is faster to iterate over
            values += values_of(evaluation)
        has_params = metrics.HasField("trainable_parameters")
        params.append(metrics.trainable_parameters if has_params else math.nan)
    table = np.array(values).reshape(len(messages), _EVALUATIONS, -1).transpose(0, 2, 1)
    return Trainings(np.array(params, float), epochs=table[:, 0], curves=table[:, 1:])


def has_extra_fields(serialised: bytes) -> bool:
    """Whether a valid message has fields that NAS-Bench-101 does not define, as EC-NAS's do."""
    unread = unknown_fields.UnknownFieldSet(_ModelMetrics.FromString(serialised))
    return any(field.field_number > _LAST_OFFICIAL_FIELD for field in unread)
