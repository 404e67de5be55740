"""Context pointers tie a proxy's backend requests to their parents, or leave a doubt."""

import json
import random

import harness
from causes.made_up import Trace

CLIENTS, ROUNDS = 4, 6
EVERYONES = ["event loop", "configuration", "log"]


class Proxy:
    """One thread reads a request of each client, sends them on in a random order over a pool of
    connections, and then answers them. So the order of its calls says nothing.

    `read`, `sent`, `heard` and `answered` give a call's pointers from its client and round. With
    `answers_in_order`, each answer follows its backend's reply."""

    def __init__(self, folder, read, sent, answered, pooled=lambda slot: [],
                 heard=lambda client, turn: [], answers_in_order=False):
        proxy, backend, shuffler = Trace(), Trace(pid=20), random.Random(1)
        fronts = [proxy.accept(10 + 2 * client, "127.0.0.1:80", f"127.0.0.1:{4000 + client}")
                  for client in range(CLIENTS)]
        addresses = [(f"127.0.0.1:{5000 + slot}", "127.0.0.1:81") for slot in range(CLIENTS)]
        pool = [(proxy.connect(30 + 4 * slot, *ends), backend.accept(33 + 4 * slot, *ends[::-1]))
                for slot, ends in enumerate(addresses)]
        parents = []
        for turn in range(ROUNDS):
            start = 1000 * (1 + turn)
            for client, front in enumerate(fronts):
                proxy.recv("read", start + 5 * client, front, 30,
                           pointers=EVERYONES + read(client, turn))
            for slot, client in enumerate(shuffler.sample(range(CLIENTS), CLIENTS)):
                time, (near, far) = start + 100 + 10 * slot, pool[slot]
                proxy.send("ask", time, near, 30,
                           pointers=EVERYONES + pooled(slot) + sent(client, turn))
                backend.recv("read", time + 3, far, 30)
                backend.send("reply", time + 5, far, 40)
                proxy.recv("hear", time + 200, near, 40,
                           pointers=EVERYONES + pooled(slot) + heard(client, turn))
                place = slot if answers_in_order else CLIENTS - slot
                proxy.send("reply", start + 500 + 10 * place, fronts[client], 40,
                           pointers=EVERYONES + answered(client, turn))
                parents.append(turn * CLIENTS + client)
        paths = proxy.save(folder / "proxy.heddle"), backend.save(folder / "backend.heddle")
        rows = json.loads(harness.graphsh(*paths, "--json", "-e", "requests").stdout)
        served, asked = ([row for row in rows if row["client"].startswith(f"127.0.0.1:{digit}")]
                         for digit in "45")
        assert len(served) == len(asked) == CLIENTS * ROUNDS
        self.right = [row["parent"] == served[parent]["id"] for row, parent in zip(asked, parents)]
        self.doubted = [bool(row["doubts"]) for row in asked]

    def is_sure_and_right(self):
        return all(self.right) and not any(self.doubted)


def nothing(client, turn):
    return []


def request(client, turn):
    return [("request", client, turn)]


def connection(client, turn):
    return [("connection", client)]


def test_an_object_that_is_held_from_call_to_reply_gives_the_parent(tmp_path):
    assert Proxy(tmp_path, request, request, request).is_sure_and_right()


def test_a_connections_object_gives_the_parent_though_only_replies_hold_it(tmp_path):
    assert Proxy(tmp_path, nothing, connection, connection).is_sure_and_right()


def test_an_address_that_passes_from_client_to_client_follows_its_holder(tmp_path):
    def recycled(client, turn):
        return [("block", (client + turn) % CLIENTS)]
    assert Proxy(tmp_path, recycled, recycled, recycled).is_sure_and_right()


def test_what_all_requests_hold_decides_nothing(tmp_path):
    assert all(Proxy(tmp_path, nothing, nothing, nothing).doubted)


def freed_by_neighbour(client, turn):
    return [("buffer", (client + 1) % CLIENTS, turn)]


def buffer(client, turn):
    return [("buffer", client, turn)]


def test_one_address_that_another_request_has_freed_is_no_sure_tie(tmp_path):
    assert all(Proxy(tmp_path, buffer, freed_by_neighbour, nothing).doubted)


def test_what_a_read_has_freed_says_nothing_of_the_backends_reply_that_reuses_it(tmp_path):
    def scratch(client, turn):
        return [(name, client, turn) for name in ("buffer", "callback")]
    proxy = Proxy(tmp_path, scratch, nothing, nothing,
                  heard=lambda client, turn: scratch((client + 1) % CLIENTS, turn))
    assert all(proxy.doubted)


def test_without_pointers_backend_calls_are_guessed_by_the_order_of_the_replies(tmp_path):
    proxy = Proxy(tmp_path, nothing, nothing, nothing, answers_in_order=True)
    assert all(proxy.right) and all(proxy.doubted)


def test_a_lasting_object_outweighs_a_reused_address(tmp_path):
    assert Proxy(tmp_path, buffer,
                 lambda *call: connection(*call) + freed_by_neighbour(*call),
                 connection).is_sure_and_right()


def test_a_register_left_from_another_request_leaves_a_doubt(tmp_path):
    def with_stale(client, turn):
        return request(client, turn) + request((client + 1) % CLIENTS, turn)
    assert all(Proxy(tmp_path, request, with_stale, request).doubted)


def test_a_pooled_connection_that_several_replies_hold_misleads_no_tie(tmp_path):
    def with_pool(client, turn):
        return request(client, turn) + [("pooled", client // 2)]
    assert Proxy(tmp_path, request, request, with_pool,
                 pooled=lambda slot: [("pooled", slot)]).is_sure_and_right()
