"""Functions are watched by probes, or by breakpoints where new executable memory is forbidden."""

import ctypes

import pytest

PR_SET_MDWE, REFUSE_EXEC_GAIN = 65, 1


def forbid_new_code():
    if ctypes.CDLL(None).prctl(PR_SET_MDWE, REFUSE_EXEC_GAIN, 0, 0, 0) != 0:
        raise OSError("PR_SET_MDWE needs Linux 6.3")


# Each is Popen's options for heddle, whose program inherits the setting, or for a subject.
PROBES, BREAKPOINTS = {}, {"preexec_fn": forbid_new_code}
by_both = pytest.mark.parametrize("how", [PROBES, BREAKPOINTS], ids=["probes", "breakpoints"])


def other_notes(notes):
    """Those that say something else than which functions have breakpoints."""
    return [note for note in notes if "breakpoint" not in note or "slower" not in note
            and "loaded later get breakpoints" not in note]
