"""Fuzz the spaces' parsers with atheris: python -m tests.support.fuzz_spaces -max_total_time=60"""

import sys
import tempfile
from pathlib import Path

import atheris
import numpy as np

with atheris.instrument_imports(include=["nasrepo.repo_core"]):
    from nasrepo.repo_core.errors import NasrepoError
    from nasrepo.repo_core.graphs.identity import identify
    from nasrepo.repo_core.spaces import SPACES
    from nasrepo.repo_core.spaces.definitions import define_space

from tests.support.samples import OWN_SPACES

ALL = [*SPACES.values(), *(define_space(text, name) for name, text in OWN_SPACES.items())]


def read(data):
    """The first byte picks a space, or TOML. Whatever is accepted must print and read again."""
    choice, text = int.from_bytes(data[:1]) % (len(ALL) + 1), data[1:].decode(errors="replace")
    rng = np.random.default_rng(0)
    try:
        space = ALL[choice] if choice < len(ALL) else define_space(text, "fuzz")
        if choice < len(ALL):
            space.recognises(text)
            space.parse([text])
    except NasrepoError:
        return
    found = identify(space, [text] if choice < len(ALL) else next(space.shuffled(rng, 1)))
    again = identify(space, found.spellings)
    assert (again.spellings, again.keys) == (found.spellings, found.keys)
    assert (space.costs(found.graphs) > 0).all()
    space.split(found.graphs)
    space.mutate(space.crossover(*found.spellings * 2, rng), rng)


if __name__ == "__main__":
    seeds = [
        (at, next(space.shuffled(np.random.default_rng(0), 1))[0]) for at, space in enumerate(ALL)
    ]
    seeds += [
        (at, text.replace("[2, 3, 4, 5]", "range(2, 6)").replace("'", '"')) for at, text in seeds
    ]
    seeds += [(len(ALL), text) for text in OWN_SPACES.values()]
    with tempfile.TemporaryDirectory() as corpus:
        for number, (choice, text) in enumerate(seeds):
            Path(corpus, str(number)).write_bytes(bytes([choice]) + text.encode())
        atheris.Setup([*sys.argv, corpus], read)
        atheris.Fuzz()
