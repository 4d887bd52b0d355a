"""Check a pickle's opcodes before Python's unpickler, which trusts them, sees any.

A pickle needs no class to do harm. Ten bytes can make the unpickler fill tens of GB with its memo,
and nested tuples can overflow the stack or take years to hash.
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
_CUT_SHORT, _DAMAGED, _LARGE_TUPLE, _TOO_DEEP = range(1, 5)

_REFUSED, _PLAIN, _TUPLE, _MARK, _PUT, _MEMOIZE, _GET, _FRAME, _STOP = range(9)
_KINDS = {
    _PLAIN: "PROTO NONE NEWTRUE NEWFALSE BININT BININT1 BININT2 LONG1 BINFLOAT "
    "SHORT_BINSTRING BINSTRING SHORT_BINBYTES BINBYTES BINBYTES8 BYTEARRAY8 SHORT_BINUNICODE "
    "BINUNICODE BINUNICODE8 EMPTY_LIST APPEND APPENDS EMPTY_DICT SETITEM SETITEMS EMPTY_SET "
    "ADDITEMS GLOBAL STACK_GLOBAL REDUCE BUILD NEWOBJ INT LONG FLOAT STRING UNICODE LIST DICT",
    _TUPLE: "EMPTY_TUPLE TUPLE TUPLE1 TUPLE2 TUPLE3",
    _MARK: "MARK",
    _PUT: "PUT BINPUT LONG_BINPUT",
    _MEMOIZE: "MEMOIZE",
    _GET: "GET BINGET LONG_BINGET",
    _FRAME: "FRAME",
    _STOP: "STOP",
}
_LENGTH_BYTES = {
    pickletools.TAKEN_FROM_ARGUMENT1: 1,
    pickletools.TAKEN_FROM_ARGUMENT4: 4,
    pickletools.TAKEN_FROM_ARGUMENT4U: 4,
    pickletools.TAKEN_FROM_ARGUMENT8U: 8,
}
"""For arguments that start with their own length: how many bytes that length takes."""

# The columns of the opcode table.
_KIND, _ARGUMENT_BYTES, _IS_LENGTH, _TEXT_LINES, _POPS_TO_MARK, _POPS, _PUSHES = range(7)
_NEWLINE, _ZERO, _MAX_DIGITS = ord("\n"), ord("0"), 10


def _opcode_table() -> Array:
    """Build a table with a row for each opcode. The row of a refused opcode is all zeros.

    A row gives the opcode's kind, the bytes of its argument, whether those give the length of
    further bytes, and the lines of text that follow. Then comes its effect on the stack: whether it
    pops down to a mark, how many other objects it pops, and whether it pushes one.
    """
    table = np.zeros((256, 7), np.int64)
    kinds = {name: kind for kind, names in _KINDS.items() for name in names.split()}
    for opcode in (each for each in pickletools.opcodes if each.name in kinds):
        size, before = opcode.arg.n if opcode.arg else 0, opcode.stack_before
        to_mark = pickletools.markobject in before
        pops = before.index(pickletools.markobject) if to_mark else len(before)
        lines = 2 if opcode.name == "GLOBAL" else int(size == pickletools.UP_TO_NEWLINE)
        argument = _LENGTH_BYTES.get(size, max(size, 0)), size in _LENGTH_BYTES, lines
        effect = to_mark, pops, len(opcode.stack_after)
        table[ord(opcode.code)] = kinds[opcode.name], *argument, *effect
    return table


_TABLE = _opcode_table()


def scan(data: bytes, start: int) -> tuple[int, str]:
    """Return where the pickle at `start` ends and "", or else where it goes wrong and how."""
    end, fault = _scan(np.frombuffer(data, np.uint8), start, _TABLE)
    return end, _FAULTS[fault]


@njit(cache=True, nogil=True)
def _scan(data: Array, at: int, table: Array) -> tuple[int, int]:
    # For each object on the stack and in the memo: how many items hashing it visits. 0 is a mark.
    stack, memo = np.empty(MAX_DEPTH, np.int16), np.zeros(len(data) - at + 2, np.int16)
    depth = memoized = frame_end = 0
    while at < len(data):
        start, row = at, table[data[at]]
        kind, size = row[_KIND], row[_ARGUMENT_BYTES]
        if kind == _REFUSED:
            return start, _DAMAGED
        at += 1 + size
        if at > len(data):
            return start, _CUT_SHORT
        argument = 0
        for byte in range(size if row[_IS_LENGTH] or kind in (_PUT, _GET, _FRAME) else 0):
            argument |= int(data[start + 1 + byte]) << 8 * byte
        if (row[_IS_LENGTH] or kind == _FRAME) and not 0 <= argument <= len(data) - at:
            return start, _CUT_SHORT
        if row[_IS_LENGTH]:
            at += argument
        lines = row[_TEXT_LINES]
        while lines and at < len(data):
            lines -= int(data[at] == _NEWLINE)
            at += 1
        if lines:
            return at, _CUT_SHORT
        if row[_TEXT_LINES] and kind in (_PUT, _GET):  # protocol 0 writes the index in decimal
            for position in range(start + 1, at - 1):
                digit = int(data[position]) - _ZERO
                if not 0 <= digit <= 9 or position > start + _MAX_DIGITS:
                    return start, _DAMAGED
                argument = 10 * argument + digit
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
        if row[_POPS_TO_MARK]:
            while depth and stack[depth - 1]:
                depth -= 1
                items += stack[depth]
            depth -= 1
        if depth < row[_POPS]:
            return start, _DAMAGED
        for _ in range(row[_POPS]):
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
            return start, _LARGE_TUPLE
        if depth == MAX_DEPTH:
            return start, _TOO_DEEP
        if row[_PUSHES]:
            stack[depth] = items
            depth += 1
    return at, _CUT_SHORT
