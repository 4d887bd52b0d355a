"""Walk a pickle's opcodes before Python's unpickler, which trusts them, sees any.

Without any class, ten bytes can make that unpickler fill tens of GB with its memo, and nested
tuples can overflow the stack or take years as they are hashed.
"""

import pickletools

import numpy as np
from numba import njit

from nasrepo.repo_core.graph_batches import Array

MAX_TUPLE_ITEMS = 1000
MAX_DEPTH = 1 << 16
_FAULTS = (
    "",
    "the pickle is cut short",
    "the pickle is damaged, or holds more than plain data",
    f"a tuple holds more than {MAX_TUPLE_ITEMS:,} items, nested ones included",
    "the data is nested too deeply",
)
_CUT, _DAMAGED, _HEAVY, _DEEP = range(1, 5)

_REFUSED, _PLAIN, _TUPLE, _MARK, _PUT, _MEMOIZE, _GET, _GLOBAL, _FRAME, _STOP = range(10)
_KINDS = {
    _PLAIN: "PROTO NONE NEWTRUE NEWFALSE BININT BININT1 BININT2 LONG1 BINFLOAT "
    "SHORT_BINSTRING BINSTRING SHORT_BINBYTES BINBYTES BINBYTES8 BYTEARRAY8 SHORT_BINUNICODE "
    "BINUNICODE BINUNICODE8 EMPTY_LIST APPEND APPENDS EMPTY_DICT SETITEM SETITEMS EMPTY_SET "
    "ADDITEMS STACK_GLOBAL REDUCE BUILD",
    _TUPLE: "EMPTY_TUPLE TUPLE TUPLE1 TUPLE2 TUPLE3",
    _MARK: "MARK",
    _PUT: "BINPUT LONG_BINPUT",
    _MEMOIZE: "MEMOIZE",
    _GET: "BINGET LONG_BINGET",
    _GLOBAL: "GLOBAL",
    _FRAME: "FRAME",
    _STOP: "STOP",
}
_COUNTED = {
    pickletools.TAKEN_FROM_ARGUMENT1: 1,
    pickletools.TAKEN_FROM_ARGUMENT4: 4,
    pickletools.TAKEN_FROM_ARGUMENT4U: 4,
    pickletools.TAKEN_FROM_ARGUMENT8U: 8,
}


def _opcode_table() -> Array:
    """By opcode: kind, argument bytes, whether those count further bytes, and its stack effect.

    That is: whether it pops to a mark, what else it pops, and whether it pushes.
    """
    table = np.zeros((256, 6), np.int64)
    kinds = {name: kind for kind, names in _KINDS.items() for name in names.split()}
    for opcode in (each for each in pickletools.opcodes if each.name in kinds):
        size, before = opcode.arg.n if opcode.arg else 0, opcode.stack_before
        to_mark = pickletools.markobject in before
        pops = before.index(pickletools.markobject) if to_mark else len(before)
        argument = _COUNTED.get(size, max(size, 0)), size in _COUNTED
        effect = to_mark, pops, len(opcode.stack_after)
        table[ord(opcode.code)] = kinds[opcode.name], *argument, *effect
    return table


_TABLE = _opcode_table()


def scan(data: bytes, start: int) -> tuple[int, str]:
    """Where the pickle at `start` ends and ""; or where it goes wrong, and how."""
    end, fault = _scan(np.frombuffer(data, np.uint8), start, _TABLE)
    return end, _FAULTS[fault]


@njit(cache=True, nogil=True)
def _scan(data: Array, at: int, table: Array) -> tuple[int, int]:
    # For each object on the stack and in the memo: how many items hashing it visits. 0 is a mark.
    stack, memo = np.empty(MAX_DEPTH, np.int16), np.zeros(len(data) - at + 2, np.int16)
    depth = memoized = frame_end = 0
    while at < len(data):
        start, row = at, table[data[at]]
        kind, size = row[0], row[1]
        if kind == _REFUSED:
            return start, _DAMAGED
        at += 1 + size
        if at > len(data):
            return start, _CUT
        argument = 0
        for byte in range(size if row[2] or kind in (_PUT, _GET, _FRAME) else 0):
            argument |= int(data[start + 1 + byte]) << 8 * byte
        if (row[2] or kind == _FRAME) and not 0 <= argument <= len(data) - at:
            return start, _CUT
        at += argument * row[2]
        lines = 2 if kind == _GLOBAL else 0
        while lines and at < len(data):
            lines -= int(data[at] == 10)
            at += 1
        # The unpickler drops the rest of a frame that ends too soon, and would read other opcodes.
        if start < frame_end and (at > frame_end or kind == _FRAME):
            return start, _DAMAGED
        if kind == _FRAME:
            frame_end = at + argument

        if kind in (_PUT, _MEMOIZE):
            argument = argument if kind == _PUT else memoized
            # Picklers number in order; Python 2's began at 1, and used no MEMOIZE.
            if not depth or not stack[depth - 1] or argument > memoized + 1 or memo[argument]:
                return start, _DAMAGED
            memo[argument] = stack[depth - 1]
            memoized += 1
            continue
        items = 1
        if row[3]:
            while depth and stack[depth - 1]:
                depth -= 1
                items += stack[depth]
            depth -= 1
        if depth < row[4]:
            return start, _DAMAGED
        for _ in range(row[4]):
            depth -= 1
            if not stack[depth]:
                return start, _DAMAGED
            items += stack[depth]
        if kind == _STOP:
            return at, 0
        if kind == _GET:
            if argument > memoized or not memo[argument]:
                return start, _DAMAGED
            items = memo[argument]
        elif kind != _TUPLE:
            items = int(kind != _MARK)
        if items > MAX_TUPLE_ITEMS:
            return start, _HEAVY
        if depth == MAX_DEPTH:
            return start, _DEEP
        if row[5]:
            stack[depth] = items
            depth += 1
    return at, _CUT
