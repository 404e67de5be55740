"""make check-install: Heddle as a new user gets it, from the commit that is checked out.

This installs the Debian package on this system and removes it again, so `make test` does not
collect it. The tree is compiled once: in a clone, for the package. `make install` uses that build.
"""

import ctypes
import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from daemon.driving import SOURCE, obedient
from harness import ROOT, make, run, started, stop
from install.installing import PROGRAMS, VERSION, listing

BUILD_TIMEOUT_S = 1800
IS_ROOT = os.geteuid() == 0
ORDINARY_USER = {"user": 65534, "group": 65534, "extra_groups": []} if IS_ROOT else {}
PR_SET_PTRACER, PR_SET_PTRACER_ANY = 0x59616d61, ctypes.c_long(-1)

# Whichever test comes first waits for the build.
pytestmark = pytest.mark.timeout(BUILD_TIMEOUT_S)


def dpkg(*arguments):
    """Keeps the terminal, on which sudo may ask for a password."""
    subprocess.run([*([] if IS_ROOT else ["sudo"]), "dpkg", *arguments], check=True)


@pytest.fixture(scope="module")
def outside():
    """A folder outside the checkout, which every user can enter."""
    with tempfile.TemporaryDirectory(prefix="heddle-") as name:
        os.chmod(name, 0o755)
        yield Path(name)


@pytest.fixture(scope="module")
def clone(outside):
    """Its tarball is made, and then it is built without git, as that would be."""
    folder = outside / "clone"
    folder.mkdir(mode=0o700)
    run("git", "clone", "--depth=1", ROOT.as_uri(), folder)
    make("dist", f"BUILD={outside}", folder=folder)
    shutil.rmtree(folder / ".git")
    make("deb", folder=folder, timeout=BUILD_TIMEOUT_S)
    return folder


@pytest.fixture(scope="module")
def package(clone):
    status = run("dpkg-query", "--show", "--showformat=${db:Status-Status}", "heddle", status=None)
    assert status.stdout in ("", "not-installed"), "this would remove your own heddle package"
    deb, = clone.glob("build/heddle_*.deb")
    try:
        dpkg("--install", deb)
        paths = [path for path in run("dpkg", "--listfiles", "heddle").stdout.splitlines()
                 if "heddle" in path or "graphsh" in path]
        yield Path("/usr")
    finally:
        dpkg("--purge", "heddle")
    assert [path for path in paths if os.path.lexists(path)] == []


@pytest.fixture(scope="module")
def tree(clone, outside):
    """What make install gives."""
    prefix = outside / "my tools"
    make("install", "BUILD=build/hardened", f"PREFIX={prefix}", folder=clone)
    yield prefix
    make("uninstall", f"PREFIX={prefix}", folder=clone)
    assert not prefix.exists()


@pytest.fixture(params=["package", "tree"])
def user(request, outside):
    """Popen's options for an ordinary user with that installation, in a folder of their own."""
    prefix = request.getfixturevalue(request.param)
    home = tempfile.mkdtemp(dir=outside)
    if IS_ROOT:
        os.chown(home, ORDINARY_USER["user"], ORDINARY_USER["group"])
    return {"cwd": home, "env": {"HOME": home, "PATH": str(prefix / "bin")}, **ORDINARY_USER}


@pytest.fixture(scope="module")
def subjects(outside, program):
    for source in (SOURCE, Path(__file__).parent / "programs/greeter.c"):
        shutil.copy(program(source), outside)
        (outside / source.stem).chmod(0o755)
    return outside


def test_the_tarball_holds_what_was_built(clone, outside):
    run("tar", "-xf", f"heddle-{VERSION}.tar.gz", cwd=outside)
    run("diff", "--recursive", "--exclude=build", outside / f"heddle-{VERSION}", clone)


def test_an_ordinary_user_records_a_request_and_explains_it(user, subjects):
    run("heddle", "record", "--at", "greet", "--", subjects / "greeter", **user)
    for picture in ("request.svg", "request.png", "request.pdf"):
        run("graphsh", "trace.heddle", "-e", f"explain {picture}", **user)
    home = Path(user["cwd"])
    drawn = (home / "request.svg").read_text()
    assert all(name in drawn for name in ("serve", "greet", "count_guest", "guests_lock"))
    assert (home / "request.png").read_bytes().startswith(b"\x89PNG")
    assert (home / "request.pdf").read_bytes().startswith(b"%PDF")


def test_an_ordinary_user_attaches(user, subjects):
    def let_in_under_yama():
        ctypes.CDLL(None).prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY)

    with obedient(subjects / "obedient", {}, preexec_fn=let_in_under_yama,
                  **ORDINARY_USER) as (process, order):
        order("lock 1")
        with started("heddle", "attach", process.pid, stderr=subprocess.PIPE, **user) as heddle:
            assert any("heddle: attached" in line for line in heddle.stderr)
            order("lock 3")
            assert stop(heddle) == 0
        order("lock 1")
    listed = run("graphsh", "trace.heddle", "--json", "-e",
                 "put pthread_mutex_lock L; backward L G; list L", **user).stdout
    assert [row["name"] for row in json.loads(listed)] == [
        "::__libc_start_main", "::main", "::take_locks", *["::pthread_mutex_lock"] * 3]


def test_the_package_has_what_make_install_gives(package, tree):
    packed = {path.removeprefix("/usr/").removesuffix(".gz")
              for path in run("dpkg", "--listfiles", "heddle").stdout.splitlines()}
    assert packed ^ set(listing(tree)) == {
        "/.", "/usr", "share/doc/heddle/changelog", "share/heddle/installed"}


def test_the_package_depends_on_what_is_loaded_at_run_time(package):
    depends = run("dpkg-query", "--show", "--showformat=${Depends}", "heddle").stdout
    files = [f"/usr/lib/x86_64-linux-gnu/graphviz/libgvplugin_{name}.so.6"
             for name in ("core", "dot_layout", "neato_layout", "pango")]
    files += [f"/usr/share/fonts/truetype/dejavu/DejaVuSans{kind}.ttf"
              for kind in ("", "-Bold", "Mono")]
    owners = {line.split(":")[0] for line in run("dpkg", "--search", *files).stdout.splitlines()}
    assert owners <= set(re.findall(r"[^ ,]+", depends))


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_packages_programs_are_hardened(package, name):
    elf = run("readelf", "--wide", "--segments", "--dynamic", "--dyn-syms", package / "bin" / name)
    for sign in ("GNU_RELRO", "NOW PIE", "__stack_chk_fail", "printf_chk"):
        assert sign in elf.stdout


def test_hardening_stays_out_of_the_shim(package):
    shim = package / "lib/heddle/libheddle.so"
    assert "_chk" not in run("nm", "--dynamic", "--undefined-only", shim).stdout
    assert re.findall(r"NEEDED +(\S+)", run("objdump", "-p", shim).stdout)[0] == "libc.so.6"


def test_systemd_accepts_the_example_unit(package):
    result = run("systemd-analyze", "verify", "--man=no",
                 package / "share/doc/heddle/examples/heddle.service")
    assert "heddle" not in result.stdout + result.stderr
