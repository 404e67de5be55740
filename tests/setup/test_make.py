"""The make targets that a new user meets. Debian's package tools are mocks here."""

import os
import re

import pytest

from harness import ROOT, make

MOCKS = {
    "dpkg-query": """shift 2
        for package; do
            case " $MISSING " in
            *" $package "*) printf 'config-files:%s ' "$package" ;;
            *) printf '%s:%s ' "${STATE:-installed}" "$package" ;;
            esac
        done""",
    "apt-get": 'echo "apt-get $*"',
    "sudo": 'printf "sudo "; exec "$@"',
    "id": 'echo "$USER_ID"',
}


@pytest.fixture
def mocked_path(tmp_path):
    for name, script in MOCKS.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    return f"{tmp_path}:{os.environ['PATH']}"


def test_plain_make_names_missing_packages_and_installs_none(mocked_path, tmp_path):
    result = make(f"BUILD={tmp_path}/build", status=2, PATH=mocked_path,
                  MISSING="libdw-dev pkgconf omniidl")
    assert result.stderr.splitlines()[0].endswith("apt-get install pkgconf libdw-dev")
    assert result.stdout == ""
    assert not (tmp_path / "build").exists()


def test_plain_make_names_a_library_that_is_too_old(mocked_path, tmp_path):
    (tmp_path / "libbpf.pc").write_text("Name: libbpf\nDescription: Old\nVersion: 0.5.0\n")
    result = make(f"BUILD={tmp_path}/build", status=2, PATH=mocked_path,
                  PKG_CONFIG_PATH=str(tmp_path))
    assert "libbpf >= 1.0" in result.stderr and "0.5.0" in result.stderr
    assert not (tmp_path / "build").exists()


def test_the_manual_states_the_least_versions_that_make_asks_for():
    asked = re.findall(r"([\w.-]+) >= ([\d.]+)", make("-n", "check-packages").stdout)
    manual = (ROOT / "doc/install.md").read_text().lower()
    projects = {"glib-2.0": "glib", "libdw": "elfutils", "libelf": "elfutils", "libzstd": "zstd",
                "libnghttp2": "nghttp2", "libgvc": "graphviz", "libunwind-generic": "libunwind"}
    rows = [f"| {projects.get(module, module)} | {version} |" for module, version in asked]
    assert rows and [row for row in rows if row not in manual] == []


@pytest.mark.parametrize("user_id, prefix", [("0", "apt-get"), ("1000", "sudo apt-get")])
def test_only_missing_packages_are_installed_and_they_are_named(mocked_path, user_id, prefix):
    result = make("packages-for-demo", PATH=mocked_path, MISSING="g++ omniidl gdb", USER_ID=user_id)
    assert result.stderr == "Installing Debian packages: g++ omniidl\n"
    install = result.stdout.splitlines()[-1]
    assert install.startswith(f"{prefix} install") and install.endswith(" g++ omniidl")


@pytest.mark.parametrize("state", ["installed", "triggers-pending", "half-configured"])
def test_apt_is_left_alone_when_nothing_is_missing(mocked_path, state):
    result = make("packages-for-test", PATH=mocked_path, USER_ID="1000", STATE=state)
    assert (result.stdout, result.stderr) == ("", "")
