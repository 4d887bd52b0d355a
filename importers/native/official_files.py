"""Where the benchmarks' authors publish their files."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class OfficialFile:
    lab: str
    licence: str
    """That of the authors' repository; most files carry none of their own."""
    citation: str
    file: str = ""
    address: str = ""
    needs_browser: bool = True
    sha256: str = ""
    """The published checksum, or as much of its start as is published."""


def _direct(project: OfficialFile, folder: str, file: str, sha256: str = "") -> OfficialFile:
    return replace(project, file=file, address=folder + file, needs_browser=False, sha256=sha256)


def _in_browser(project: OfficialFile, file: str, address: str) -> OfficialFile:
    return replace(project, file=file, address=address)


def _through(project: OfficialFile, other: str) -> OfficialFile:
    return replace(project, licence=f"{project.licence}, through {other}")


_NB101 = OfficialFile("nasbench101", "Apache-2.0", "Ying et al., NAS-Bench-101, 2019")
_NB201 = OfficialFile("nasbench201", "MIT", "Dong and Yang, NAS-Bench-201, 2020")
_NATS = OfficialFile("nasbench201", "MIT", "Dong et al., NATS-Bench, 2021")
_NB301 = OfficialFile("nasbench301", "Apache-2.0", "Siems et al., NAS-Bench-301, 2020")
_NDS = OfficialFile(
    "nds", "MIT", "Radosavovic et al., On Network Design Spaces for Visual Recognition, 2019"
)
_NASLIB = OfficialFile("naslib", "Apache-2.0", "Mehta et al., NAS-Bench-Suite, 2022")
_ZERO = OfficialFile("suite-zero", "Apache-2.0", "Krishnakumar et al., NAS-Bench-Suite-Zero, 2022")

_GOOGLE = "https://storage.googleapis.com/nasbench/"
_NNI = "https://nni.blob.core.windows.net/nasbenchmark/"
_DRIVE, _FOLDER = "https://drive.google.com/file/d/", "https://drive.google.com/drive/folders/"
_FIGSHARE = "https://figshare.com/articles/dataset/"
_NASLIB_FOLDER = _FOLDER + "1rwmkqyij3I24zn5GSO6fGv2mzdEfPIEa"

OFFICIAL_FILES = {
    "nasbench101": _direct(
        _NB101,
        _GOOGLE,
        "nasbench_full.tfrecord",
        "3d64db8180fb1b0207212f9032205064312b6907a3bbc81eabea10db2f5c7e9c",
    ),
    "nasbench101-108": _direct(
        _NB101,
        _GOOGLE,
        "nasbench_only108.tfrecord",
        "4c39c3936e36a85269881d659e44e61a245babcb72cb374eacacf75d0e5f4fd1",
    ),
    "nasbench101-hdf5": _in_browser(
        _NB101, "nasbench.hdf5", _DRIVE + "1x1EQCyClzHBVDHloUCtES_-M_E9o4MeF"
    ),
    "nasbench201": _in_browser(
        _NB201, "NAS-Bench-201-v1_1-096897.pth", _DRIVE + "16Y0UwGisiouVRxW-W5hEtbxmcHw_0hF_"
    ),
    "nats": _in_browser(
        _NATS, "NATS-tss-v1_0-3ffb9-simple.tar", _DRIVE + "17_saCsj_krKjlCBLOJEpNtzPXArMCqxU"
    ),
    "nats-single": _in_browser(
        _NATS, "NATS-tss-v1_0-3ffb9.pickle.pbz2", _DRIVE + "1vzyK0UVH2D3fTpa1_dSWnp1gvGpAxRul"
    ),
    "nasbench301": _in_browser(
        _NB301, "nasbench301.zip", _FIGSHARE + "NAS-Bench-301_Dataset_v1_0/13246952"
    ),
    "nds": _direct(_NDS, "https://dl.fbaipublicfiles.com/nds/", "data.zip"),
    **{
        f"nni-{name}": _direct(_through(project, "NNI (MIT)"), _NNI, f"{name}-{start}.db", start)
        for name, project, start in (
            ("nasbench101", _NB101, "209f5694"),
            ("nasbench201", _NB201, "b2b60732"),
            ("nds", _NDS, "5745c235"),
        )
    },
    **{
        f"naslib-{name}": _in_browser(_NASLIB, file, _NASLIB_FOLDER)
        for name, file in (
            ("nasbench101", "nasbench_only108.pkl"),
            ("cifar10", "nb201_cifar10_full_training.pickle"),
            ("cifar100", "nb201_cifar100_full_training.pickle"),
            ("imagenet16", "nb201_ImageNet16_full_training.pickle"),
            ("nasbench301", "nb301_full_training.pickle"),
        )
    },
    **{
        f"zero-{name}": _in_browser(_ZERO, f"zc_{name}.json", _DRIVE + identifier)
        for name, identifier in (
            ("nasbench101", "1uT3tuIDMVaB4U1N8l9imEYHWPOLls3FD"),
            ("nasbench201", "1k2EUtVJ4JqoJCnuyJEVgZs6vAmbg6XVB"),
            ("nasbench301", "11kIyLr7LwFB_fXGDk3ic5yjiYMY5JLXG"),
        )
    },
    "pinat-nasbench201": _in_browser(
        _through(_NB201, "PINAT (MIT)"),
        "nasbench201_dict.npy",
        _FOLDER + "1T_WlAwr1Cp-C3DEyclITyvUdqY3U8R_q",
    ),
}
