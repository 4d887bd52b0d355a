from itertools import combinations
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.image import imread

import nasrepo
from nasrepo.repo_core.spaces import SPACES
from nasrepo.repo_core.spaces.definitions import define_space
from nasrepo.reports.cell_picture import BOX_HEIGHT, picture, short_names
from tests.support.samples import A_WASTEFUL, CHAIN, CHAIN_HASH, FORK, NO_PATH, OWN_SPACES, B, write

ALL = [*SPACES.values(), *(define_space(text, name) for name, text in OWN_SPACES.items())]


def drawn_arcs(drawn):
    """Which boxes each wire touches with its two ends."""
    lefts = {(box.x, box.y): box.name for box in drawn.boxes}
    rights = {(box.x + box.width, box.y): box.name for box in drawn.boxes}
    return sorted((rights[wire.points[0]], lefts[wire.points[-1]]) for wire in drawn.wires)


@pytest.mark.parametrize("space", ALL, ids=lambda space: space.name)
def test_every_operation_is_drawn_and_nothing_overlaps(space):
    assert len(set(short_names(space.operations).values())) == len(space.operations)
    for number, spelling in enumerate(nasrepo.sample(space, 8)["spelling"]):
        drawn, diagram = picture(space, spelling, compact=number % 2), space.diagram(spelling)
        written = [*diagram.vertices, *(name for *_, name in diagram.edges)]
        computing = set(space.operations) - set(space.zeros)
        assert sorted(box.name for box in drawn.boxes if box.name in computing) == sorted(
            name for name in written if name in computing
        )
        for a, b in combinations(drawn.boxes, 2):
            assert abs(a.y - b.y) >= BOX_HEIGHT or a.x + a.width < b.x or b.x + b.width < a.x
        points = np.array([point for wire in drawn.wires for point in wire.points]).reshape(-1, 2)
        assert ((points >= 0) & (points <= [drawn.width, drawn.height])).all()
        assert len(drawn_arcs(drawn)) == len(drawn.wires)


def test_wires_are_the_cells_arcs():
    graph = nasrepo.to_networkx(FORK)
    names = dict(graph.nodes("operation"))
    expected = sorted((names[source], names[target]) for source, target in graph.edges)
    assert drawn_arcs(picture(SPACES["nasbench101"], FORK)) == expected


def test_dead_parts_are_marked():
    def dead(spelling):
        boxes = picture(SPACES["nasbench201"], spelling).boxes
        return [box.dead for box in boxes if box.name == "nor_conv_3x3"]

    assert (sum(dead(B)), sorted(dead(A_WASTEFUL)), dead(NO_PATH)) == (
        0,
        [False, True, True, True],
        [True] * 3,
    )


def test_files_need_no_repository(bare_shell):
    for kind in ("svg", "png", "pdf"):
        bare_shell(f"show '{B}' --draw cell.{kind}")
    labels = [each.text for each in ElementTree.parse("cell.svg").findall(".//{*}text")]
    assert labels.count("nor_conv_3x3") == 3
    assert imread("cell.png").std() > 0.05
    assert Path("cell.pdf").read_bytes().startswith(b"%PDF")
    assert ".svg, .png or .pdf" in bare_shell.error(f"show '{B}' --draw cell.jpg")
    assert "cannot be written" in bare_shell.error(f"show '{B}' --draw no/cell.svg")
    assert len(list(Path().iterdir())) == 3


def test_a_stored_cell_is_drawn_by_its_name(lite):
    table = write("module_hash,arch,params", f'{CHAIN_HASH},"{CHAIN}",5000')
    lite.import_table(table, lab="a", task="t")
    lite.draw(CHAIN_HASH, "cell.svg")
    assert "conv3x3-bn-relu" in Path("cell.svg").read_text()


def test_a_tangle_is_refused_at_once():
    space = define_space('name="big"\nkind="vertices"\noperations=["c"]\nmax_vertices=80', "big")
    matrix = "".join(map(str, np.triu(np.ones((80, 80), int), 1).flat))
    with pytest.raises(nasrepo.NasrepoError, match="too tangled"):
        picture(space, f"{matrix}:input,{'c,' * 78}output")
