import pytest

from harness import run
from at_type.zoo import BUILDS, PROGRAMS, build_base, build_zoo


@pytest.fixture(scope="session", params=BUILDS)
def modules(request, tmp_path_factory):
    """zoo.cpp's modules, with symbols but no DWARF, in each way of building them."""
    return build_zoo(tmp_path_factory.mktemp(request.param), *BUILDS[request.param])


@pytest.fixture(scope="session")
def described(tmp_path_factory):
    """zoo.cpp with DWARF and RTTI."""
    return build_zoo(tmp_path_factory.mktemp("described"), "g++ -O2 -g")[0]


@pytest.fixture(scope="session")
def plugins(tmp_path_factory):
    """The plugin that is a Shape, the base library, and the plugin that is none."""
    folder = tmp_path_factory.mktemp("plugins")
    base = build_base(folder)
    for name, flags in ("shape", ["-DSHAPE", base]), ("other", []):
        run("g++", "-O2", "-shared", "-fPIC", PROGRAMS / "plugin.cpp", *flags,
            "-Wl,-rpath,$ORIGIN", "-o", folder / f"{name}.so")
    return folder / "shape.so", base, folder / "other.so"
