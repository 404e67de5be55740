"""The make targets that a new user meets. Debian's package tools are mocks here."""

import os

import pytest

from harness import make

MOCKS = {
    "dpkg-query": """shift 2
        for package; do
            case " $MISSING " in
            *" $package "*) printf 'config-files:%s ' "$package" ;;
            *) printf 'installed:%s ' "$package" ;;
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


@pytest.mark.parametrize("user_id, prefix", [("0", "apt-get"), ("1000", "sudo apt-get")])
def test_only_missing_packages_are_installed_and_they_are_named(mocked_path, user_id, prefix):
    result = make("packages-for-demo", PATH=mocked_path, MISSING="g++ omniidl gdb", USER_ID=user_id)
    assert result.stderr == "Installing Debian packages: g++ omniidl\n"
    install = result.stdout.splitlines()[-1]
    assert install.startswith(f"{prefix} install") and install.endswith(" g++ omniidl")


def test_apt_is_left_alone_when_nothing_is_missing(mocked_path):
    result = make("packages-for-test", PATH=mocked_path, USER_ID="1000")
    assert (result.stdout, result.stderr) == ("", "")
