"""`slow`, on traces whose delays are planted."""

import random

import pytest

import harness
from shop import Shop

US = 1000


def shop_with(count, delay, seed=1, operation="GET", shop=None):
    """delay(shop, number, chance) runs in each request, beside some ordinary variation."""
    shop, chance = shop or Shop(), random.Random(seed)

    def handle():
        shop.work(chance.randint(80, 120))
        shop.ask(chance.randint(40, 60))
        delay(shop, number, chance)

    for number in range(count):
        shop.serve(handle, operation)
    return shop


def slow(shop, trace, options=""):
    [reports] = harness.graphsh_json(shop.trace.save(trace), f"slow {options}")
    return reports


def leads(report):
    return [(cause["requests"], cause["differences"][0]["place"]) for cause in report["causes"]]


def two_causes(shop, number, _):
    if number % 50 == 7:
        shop.sync(9000)
    if number % 25 == 3:
        shop.ask(3000)


def test_two_causes_in_one_tail_are_told_apart_each_with_its_amount(trace):
    [report] = slow(shop_with(300, two_causes), trace)
    assert (report["requests"], report["slow"], report["others"]) == (300, 18, 0)
    disk, backend = report["causes"]
    assert leads(report) == [(6, "in sync under save_sync"),
                             (12, "for a reply from 127.0.0.1:6379")]
    assert (disk["example"] % 50, backend["example"] % 25) == (7, 3)
    assert [(row["kind"], row.get("slow_ns", row.get("slow"))) for row in disk["differences"]] == [
        ("time", 9000 * US), ("call", 1)]
    waited, calls = backend["differences"][:2]
    assert waited["slow_ns"] - waited["typical_ns"] == pytest.approx(3000 * US, rel=0.01)
    assert (calls["place"], calls["slow"], calls["typical"]) == ("GET to 127.0.0.1:6379", 2, 1)
    text = harness.graphsh(trace, "-e", "slow").stdout.splitlines()
    assert text[0] == report["summary"] and "6 take 9.1" in text[0] and "12 take 3.1" in text[0]
    assert text[2].split()[:5] == ["requests", "latency", "example", "these", "typical"]


def test_one_state_at_two_places_is_two_causes(trace):
    def delay(shop, number, _):
        if number % 20 < 2:
            shop.sync(*[(9000, "save"), (2000, "log")][number % 20])

    [report] = slow(shop_with(200, delay), trace)
    assert leads(report) == [(10, "in sync under save_sync"), (10, "in sync under log_sync")]


def test_many_quick_backend_calls_are_a_cause_by_their_number(trace):
    def delay(shop, number, _):
        for _ in range(30 * (number % 20 == 0)):
            shop.ask()
            shop.work(40, "parse")

    [report] = slow(shop_with(100, delay), trace)
    assert "31 backend calls instead of 1 (GET to 127.0.0.1:6379" in report["summary"]
    [cause] = report["causes"]
    assert [(row["slow"], row["typical"]) for row in cause["differences"]
            if row["kind"] == "lock"] == [(31, 1)]


@pytest.mark.parametrize("places", [1, 4])
def test_ordinary_variation_has_no_cause(trace, places):
    def delay(shop, _, chance):
        for place in range(places):
            shop.work(int(chance.expovariate(1 / 500)), f"part{place}")

    [report] = slow(shop_with(300, delay), trace)
    assert (report["slow"], report["causes"]) == (0, [])
    assert report["summary"].startswith("None of 300 GET requests to made-up stands out")


def test_delays_that_strike_anywhere_are_given_no_place(trace):
    def delay(shop, number, chance):
        struck = chance.randrange(12) if number % 5 == 0 else None
        for place in range(12):
            shop.work(0, f"part{place}")
            shop.work(5000 if place == struck else 5, f"part{place}")

    [report] = slow(shop_with(200, delay), trace)
    assert leads(report) == [(40, None)]
    assert [row["state"] for row in report["causes"][0]["differences"]] == ["running"]


def test_a_call_that_is_as_common_in_typical_requests_is_no_difference(trace):
    def delay(shop, number, chance):
        if number % 50 == 0:
            shop.sync(9000)
        if number % 50 == 0 or chance.random() < 0.4:
            shop.sync(2, "log")

    [report] = slow(shop_with(200, delay), trace)
    assert {row["place"] for row in report["causes"][0]["differences"]} == {
        "in sync under save_sync", "sync under save_sync"}


def test_the_recorders_time_is_not_blamed_on_the_program(trace):
    def delay(shop, number, _):
        if number % 20 == 0:
            shop.trace.stall(shop.now, shop.now + 4000)
            shop.work(4001)

    [report] = slow(shop_with(100, delay), trace)
    assert "5 take 4.1" in report["summary"] and "held up by the recorder" in report["summary"]
    assert "time" not in [row["kind"] for row in report["causes"][0]["differences"]]


def test_too_few_requests_and_a_lone_outlier_are_said_to_be_so(trace):
    shop = shop_with(19, two_causes, operation="PUT")
    shop_with(40, lambda shop, number, _: number == 30 and shop.sync(9000), shop=shop)
    lone, few = slow(shop, trace)
    assert (lone["slow"], lone["causes"], few["slow"], few["causes"]) == (1, [], None, [])
    assert "`critical 49`" in lone["summary"] and "Too few" in few["summary"]
    assert slow(shop, trace, "--operation P*") == [few]
    assert "GET" in harness.graphsh(trace, "-e", "slow --operation X", status=2).stderr


def test_too_few_requests_are_said_once_for_all_the_rare_operations(trace):
    shop = shop_with(40, two_causes)
    shop_with(3, two_causes, operation="PUT", shop=shop)
    for number in range(12):
        shop_with(1, two_causes, operation=f"GET /{number}", shop=shop)
    result = harness.graphsh(shop.trace.save(trace), "-e", "slow")
    said = " ".join(result.stdout.split())
    assert "40 GET requests" in said and said.count("Too few to compare") == 1
    assert "3 PUT requests" in said and said.endswith("The same goes for 12 other operations.")
    assert "commonest" not in result.stderr


def test_a_long_tail_is_sampled_and_a_rare_cause_in_it_is_still_found(trace):
    def delay(shop, number, chance):
        if number % 3 == 0:
            shop.sync(chance.randint(2000, 3000), "log")
        elif number in (1, 1000, 2000):
            shop.sync(90000)

    [report] = slow(shop_with(2100, delay), trace)
    assert report["estimated"] and "about 700 take" in report["summary"]
    assert leads(report) == [(700, "in sync under log_sync"), (3, "in sync under save_sync")]
    assert report["causes"][0]["differences"][0]["slow_ns"] == pytest.approx(2500 * US, rel=0.03)
