"""OTLP spans, read by protobuf's JSON parser with OpenTelemetry's own schema."""

import base64
import json
import re

import pytest
from google.protobuf import descriptor_pb2, json_format, message_factory

import harness
from causes.made_up import EPOCH_NS, NAMED, Trace, record
from shop import Shop

PROTOS = harness.BUILD / "parsers/otlp/package/build/protos"
SERVICE = "opentelemetry/proto/collector/trace/v1/trace_service.proto"
INTERNAL, SERVER, CLIENT, PRODUCER, CONSUMER = range(1, 6)
ERROR = 2
US = 1000


def plain(attributes):
    def value(any_value):
        kind = any_value.WhichOneof("value")
        return ([value(item) for item in any_value.array_value.values] if kind == "array_value"
                else getattr(any_value, kind))
    return {attribute.key: value(attribute.value) for attribute in attributes}


def with_base64_ids(fields):
    """OTLP's one departure from protobuf's JSON that a parser must know: ids are hexadecimal."""
    for key, digits in ("traceId", 32), ("spanId", 16), ("parentSpanId", 16):
        if key in fields:
            assert re.fullmatch("[0-9a-f]" * digits, fields[key])
            fields[key] = base64.b64encode(bytes.fromhex(fields[key])).decode()
    assert isinstance(fields.get("kind", 0), int) and not any("_" in key for key in fields)
    return fields


@pytest.fixture(scope="module")
def parse(tmp_path_factory):
    """From a document to its (span, attributes), in order of time. The resource's are included."""
    schema = tmp_path_factory.mktemp("otlp") / "schema"
    harness.run("protoc", f"-I{PROTOS}", "--include_imports", f"-o{schema}", SERVICE)
    types = message_factory.GetMessages(
        descriptor_pb2.FileDescriptorSet.FromString(schema.read_bytes()).file)
    document = types["opentelemetry.proto.collector.trace.v1.ExportTraceServiceRequest"]

    def read(text):
        message = json_format.ParseDict(json.loads(text, object_hook=with_base64_ids), document())
        return sorted(((span, plain([*part.resource.attributes, *span.attributes]))
                       for part in message.resource_spans for scope in part.scope_spans
                       for span in scope.spans),
                      key=lambda pair: (pair[0].start_time_unix_nano, -pair[0].kind))
    return read


def export(*traces, commands="export G - --format otlp"):
    return harness.graphsh(*traces, "-e", commands).stdout


@pytest.fixture
def tiers(tmp_path):
    """Two requests to a shop, each of which asks a traced Redis. The second fails."""
    shop, redis = Shop(), Trace(pid=20)
    end = redis.accept(22, "127.0.0.1:6379", "127.0.0.1:40001")

    def ask(status):
        redis.message("call", shop.asked, redis.recv("read", shop.now + 10, end, 20),
                      protocol="redis", operation="GET")
        redis.message("reply", shop.asked, redis.send("reply", shop.now + 30, end, 5),
                      protocol="redis", status=status)
        shop.ask(50, status)

    shop.serve(lambda: ask("OK"), "GET /cart")
    shop.serve(lambda: ask("WRONGTYPE"), status="503")
    return shop.trace.save(tmp_path / "shop.heddle"), redis.save(tmp_path / "redis.heddle")


def test_spans_nest_across_tiers_on_the_wall_clock(parse, tiers):
    spans = parse(export(*tiers))
    assert [(span.name, span.kind, fields["process.pid"]) for span, fields in spans[:3]] == [
        ("GET /cart", SERVER, 10), ("GET", CLIENT, 10), ("GET", SERVER, 20)]
    for front, call, back in ([span for span, _ in spans[at:at + 3]] for at in (0, 3)):
        assert (front.parent_span_id, call.parent_span_id, back.parent_span_id) == (
            b"", front.span_id, call.span_id)
        assert front.trace_id == call.trace_id == back.trace_id
    assert len({span.trace_id for span, _ in spans}) == 2
    assert len({span.span_id for span, _ in spans}) == 6
    assert [span.status.code for span, _ in spans] == [0] * 3 + [ERROR] * 3
    (_, front), (call, redis) = spans[:2]
    assert (call.start_time_unix_nano, call.end_time_unix_nano) == (
        EPOCH_NS + 102 * US, EPOCH_NS + 154 * US)
    assert front.items() >= {
        "service.name": "made-up", "host.name": "here", "http.request.method": "GET",
        "url.path": "/cart", "http.response.status_code": 200, "server.port": 80,
        "client.address": "127.0.0.1", "heddle.request": 0}.items()
    assert redis.items() >= {"db.system.name": "redis", "db.operation.name": "GET",
                             "server.address": "127.0.0.1", "server.port": 6379}.items()


def test_part_of_a_trace_has_the_ids_that_the_whole_has(parse, tiers):
    whole = parse(export(*tiers))
    assert parse(export(*tiers, commands="follow 2 R; export R - --format otlp")) == whole[3:]
    assert parse(export(*tiers, commands="export G - --format otlp --request 0")) == whole[:3]


def test_a_call_to_an_untraced_server_is_a_span(parse, tiers):
    (front, _), (call, _), *_ = parse(export(tiers[0]))
    assert (call.kind, call.parent_span_id) == (CLIENT, front.span_id)


def test_a_status_is_an_error_by_its_protocols_convention_and_names_stay_text(parse, trace):
    cases = [("http/1", "404", None), ("http/2", "500", "500"), ("grpc", "NOT_FOUND", None),
             ("grpc", "INTERNAL", "INTERNAL"), ("memcached", "NOT_FOUND", None),
             ("mysql", "1064", "1064"), ("giop", "LOCATION_FORWARD", None), ("ice", "Ok", None)]
    shop, name = Shop(), '/a"}]\\\n<b>µ'
    for protocol, status, _ in cases:
        shop.serve(lambda: None, name, status, protocol)
    spans = parse(export(shop.trace.save(trace)))
    assert [(span.name, span.status.code, fields.get("error.type")) for span, fields in spans] == [
        (name, ERROR * bool(error), error) for _, _, error in cases]
    assert spans[2][1]["rpc.method"] == name[1:]


def test_one_way_messages_functions_and_doubts(parse, trace):
    shop = Shop()
    shop.trace.message("one_way", 0, shop.call("read", "recv", shop.front, 30), flags="unsure",
                       protocol="mqtt", operation="PUBLISH a/b")
    shop.sync(50)
    [(span, fields)] = parse(export(shop.trace.save(trace)))
    [[request]] = harness.graphsh_json(trace, "requests")
    assert (span.kind, fields["messaging.destination.name"]) == (CONSUMER, "a/b")
    assert fields["heddle.doubts"] == request["doubts"] != []
    [(span, fields)] = parse(export(trace, commands="requestAt save; export G - --format otlp"))
    assert (span.kind, span.name, fields["heddle.bound"]) == (INTERNAL, "save", "lower")


def test_many_spans_are_one_document_or_lines_that_each_are_one(parse, trace):
    shop = Shop()
    for _ in range(400):
        shop.serve(lambda: None)
    harness.graphsh(shop.trace.save(trace), "-e", "export G a.otlp.json; export G a.otlp.jsonl",
                    cwd=trace.parent)
    lines = (trace.parent / "a.otlp.jsonl").read_text().splitlines()
    spans = parse((trace.parent / "a.otlp.json").read_text())
    assert len(lines) > 1 and [pair for line in lines for pair in parse(line)] == spans
    assert [fields["heddle.request"] for _, fields in spans] == list(range(400))


def test_a_graph_without_a_request_is_refused(tiers):
    result = harness.graphsh(*tiers, "-e", "put main M; export M - --format otlp", status=2)
    assert "the graph has no request" in result.stderr and result.stdout == ""


def test_a_span_has_the_name_of_its_process_and_says_if_it_may_have_begun_earlier(parse, trace):
    shop = Shop()
    shop.trace.tables.append(record(5, 0, NAMED, b"shop\xff", 0, 0))
    shop.serve(lambda: None)
    shop.now += 5000
    shop.serve(lambda: None, b"GET /\xff")
    spans = parse(export(shop.trace.save(trace)))
    requests = harness.graphsh_json(trace, "requests")[0]
    assert [fields.get("heddle.margin_ns") for _, fields in spans] == [
        None, requests[1]["margin_ns"]]
    assert spans[1][0].name.startswith("GET /") and spans[1][1]["service.name"].startswith("shop")
