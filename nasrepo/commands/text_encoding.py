"""Accents in arguments, input and output, whatever the locale."""

import codecs
import io
import os
import sys
from typing import TextIO


def prepare_process() -> None:
    """Take an ASCII locale for UTF-8, and let no character stop the output."""
    if _is_ascii(sys.getfilesystemencoding()) and not all(map(str.isascii, sys.argv[1:])):
        # Python fixes the encoding of arguments and file names when it starts.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(
                encoding="utf-8" if _is_ascii(stream.encoding) else stream.encoding,
                errors="surrogateescape" if stream is sys.stdin else "backslashreplace",
            )


def use_utf8(stream: TextIO) -> None:
    """Have `stream` write UTF-8 from now on."""
    if isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(encoding="utf-8", errors=stream.errors)


def _is_ascii(encoding: str) -> bool:
    return codecs.lookup(encoding).name == "ascii"
