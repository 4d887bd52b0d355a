"""Recognising a password in a server's URL, even where the URL is mistyped."""

import os
import re

_WITH_PASSWORD = re.compile(
    r"""[\s'"]* (?: \w+= )? (?:
        (?: jdbc: )? (?: postgre\w* | psql | pg ) (?: \+\w+ )? [:;/\\]+ [^:]* : .* @  # a prefix
      | [\w+]* (?: [:;]/+ | //+ ) [^\s:/]* : .* @          # any scheme, or part of one
      | [\w.%@-]+ : \S* @ [\w.\[\]-]+ (?: / | :\d )        # USER:PASSWORD@HOST/NAME
      | \S* [?&] password =
      | (?: \w+ \s*=\s* \S+ \s+ )* password \s*=           # libpq's list of keywords
    )""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_LONGEST_URL = 2048
HIDDEN = "<a URL with a password>"


def holds_password(text: str) -> bool:
    """Whether `text` is a URL with a password, or a mistyped one."""
    return _WITH_PASSWORD.match(text[:_LONGEST_URL]) is not None


def is_url_not_path(text: str) -> bool:
    """Whether `text` holds a password, and is no file or place in a folder with such a name."""
    if not holds_password(text):
        return False
    folder = text.rpartition("/")[0]
    return not (os.path.lexists(text) or ("@" in folder and os.path.lexists(folder)))
