"""A quick, seeded run of the checks that `make fuzz FUZZ_TARGETS=framing` makes."""

from pathlib import Path

from harness import BUILD, run

SEEDS = sorted((Path(__file__).parents[1] / "fuzz/framing-seeds").iterdir())
MUTATIONS = 300


def test_damaged_conversations_give_consistent_messages_however_they_are_split():
    passed = run(BUILD / "tests/tools/mutate_framing", str(MUTATIONS), *SEEDS).stdout
    assert int(passed) == len(SEEDS) * (MUTATIONS + 1) > 0
