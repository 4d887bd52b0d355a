"""NAS-Bench-101's TFRecord files: checksummed frames of JSON that holds a protobuf."""

import json
import struct
from binascii import a2b_base64
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import Any

import numpy as np

from nasrepo.importers.native.base import File, Reader, Runs, StatedProtocol
from nasrepo.importers.native.checked_numbers import epoch_count
from nasrepo.importers.native.spellings import NASBENCH101_CITATION

MAX_RECORD = 1 << 16
STATE = ("train_time", "train_accuracy", "valid_accuracy", "test_accuracy")
"""What NAS-Bench-101 notes at each evaluation, in the order of all its formats."""
_BATCH = 16_384
_HEADER, _FOOTER = struct.Struct("<QI"), struct.Struct("<I")
_ROW_TYPES = (str, int, str, str, str)


def readers(file: File) -> Iterator[Reader]:
    framed = file.head[6:8] == b"\0\0" and file.head[12:14] == b'["'
    if framed or (file.path.suffix == ".tfrecord" and file.path.is_file()):
        name, unread = "NAS-Bench-101 TFRecord", ["total_time", "checkpoint_path"]
        yield Reader(file, name, "nasbench101", _rows, NASBENCH101_CITATION, unread)


def _rows(file: File) -> Iterator[Runs]:
    from nasrepo.importers.native import model_metrics  # protobuf is slow to import

    payloads, first, recipe = _payloads(file), 1, None
    while batch := list(islice(payloads, _BATCH)):
        hashes, budgets, matrices, operations, messages = _columns(file, first, batch)
        try:
            params, stated_epochs, curves = model_metrics.parse(messages)
        except model_metrics.DamagedMessageError as error:
            file.place = f"record {first + error.index:,}"
            raise file.error("its metrics are not a protobuf with three evaluations") from None
        if first == 1:
            extended = model_metrics.has_extra_fields(messages[0])
            recipe = file.settings.recipe if extended else "standard"
            if extended:
                file.remarks.append(
                    "Its metrics have more fields than NAS-Bench-101's, so these are another "
                    "benchmark's trainings; --recipe names their recipe."
                )
        usual_epochs = np.outer(budgets, [0, 0.5, 1])
        epochs = np.where(np.isnan(stated_epochs), usual_epochs, stated_epochs).round()
        # The records of one `Runs` must share their budget and their evaluations' epochs.
        schedules = np.column_stack([budgets, epochs])
        changes = np.flatnonzero((np.diff(schedules, axis=0, prepend=np.nan) != 0).any(axis=1))
        for budget, *at in dict.fromkeys(map(tuple, schedules[changes].tolist())):
            rows = np.flatnonzero((schedules == [budget, *at]).all(axis=1))
            numbers, chosen = first + rows, rows.tolist()
            file.place = f"record {numbers[0]:,}"
            if not 0 <= at[0] < at[1] < at[2] <= 2 * epoch_count(budget):
                raise file.error(f"its evaluations are at the epochs {at}, of {budget:.0f}")
            yield Runs(
                numbers,
                lambda index, numbers=numbers: f"record {numbers[index]:,}",  # type: ignore[misc]
                [f"{matrices[row]}:{operations[row]}" for row in chosen],
                [StatedProtocol("cifar10", int(budget), recipe)] * len(rows),
                {"params": params[rows], **dict(zip(STATE, curves[rows, :, -1].T, strict=True))},
                tuple((metric, tuple(map(int, at))) for metric in STATE),
                curves[rows].reshape(len(rows), -1),
                {"module_hash": [hashes[row] for row in chosen]},
            )
        first += len(batch)


def _payloads(file: File) -> Iterator[bytes]:
    from google_crc32c import value as crc32c

    def checksum(data: bytes) -> int:
        crc = crc32c(data)
        return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF

    @lru_cache(maxsize=4096)
    def length_in(header: bytes) -> int:
        length, stated = _HEADER.unpack(header)
        if stated != checksum(header[:8]):
            raise ValueError("the checksum of its length is wrong, so the file is damaged")
        if length > MAX_RECORD:
            raise ValueError(f"it has {length:,} bytes; the limit is {MAX_RECORD:,}")
        return length

    size, count, offset = file.path.stat().st_size, 0, 0
    with file.path.open("rb", buffering=1 << 20) as stream:
        try:
            while header := stream.read(_HEADER.size):
                if count % _BATCH == 0:
                    file.progress("Reading", offset, size)
                payload = stream.read(length_in(header))
                if _FOOTER.unpack(stream.read(_FOOTER.size))[0] != checksum(payload):
                    raise ValueError("its checksum is wrong, so the file is damaged")
                yield payload
                count, offset = count + 1, offset + len(payload) + 16
        except (ValueError, struct.error) as error:
            file.place = f"record {count + 1:,} (byte {offset:,})"
            cause = "the file is cut short" if isinstance(error, struct.error) else error
            raise file.error(f"{cause}. Download it again") from None


def _columns(file: File, first: int, payloads: list[bytes]) -> list[list[Any]]:
    """Parse records into a list for each field. An object for each record would be slower."""
    flat: list[Any] = []
    decode = json.JSONDecoder().raw_decode
    for number, payload in enumerate(payloads, first):
        try:
            row = decode(payload.decode())[0]
            if tuple(map(type, row)) != _ROW_TYPES:
                raise TypeError
            row[-1] = a2b_base64(row[-1])
        except (ValueError, TypeError, RecursionError):
            file.place = f"record {number:,}"
            raise file.error(
                "it is not NAS-Bench-101's JSON array of hash, epochs, matrix, operations and "
                "metrics"
            ) from None
        flat += row
    return [flat[at :: len(_ROW_TYPES)] for at in range(len(_ROW_TYPES))]
