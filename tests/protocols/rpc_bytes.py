"""Messages of GIOP, Ice, ZMTP, Thrift and MQTT, built from their specifications."""

import struct

GIOP_TYPES = ("Request Reply CancelRequest LocateRequest LocateReply CloseConnection MessageError "
              "Fragment").split()


def giop(kind, *fields, minor=2, order="<", more=False):
    """A field is an unsigned long, a sequence of octets, a string, or a list of bare octets."""
    body = b""
    for field in fields:
        if isinstance(field, list):
            body += bytes(field)
            continue
        data = field.encode() + b"\0" if isinstance(field, str) else field
        body += b"\xaa" * (-len(body) % 4)
        body += struct.pack(order + "I", data if isinstance(data, int) else len(data))
        body += b"" if isinstance(data, int) else data
    flags = (order == "<") | more << 1
    return b"GIOP" + struct.pack(order + "4BI", 1, minor, flags, GIOP_TYPES.index(kind),
                                 len(body)) + body


GIOP_CONTEXTS = 2, 1, b"odd", 6, b"sized"


def giop_request(number, operation, body=b"", *, oneway=False, target=([0, 0], b"a key"), **form):
    if form.get("minor", 2) < 2:
        return giop("Request", *GIOP_CONTEXTS, number, [not oneway], b"a key", operation, b"", body,
                    **form)
    return giop("Request", number, [0 if oneway else 3, 0, 0, 0], *target, operation,
                *GIOP_CONTEXTS, body, **form)


def giop_reply(number, status=0, body=b"", **form):
    if form.get("minor", 2) < 2:
        return giop("Reply", *GIOP_CONTEXTS, number, status, body, **form)
    return giop("Reply", number, status, *GIOP_CONTEXTS, body, **form)


def ice(kind, body=b"", compression=0):
    return b"IceP\1\0\1\0" + struct.pack("<BBI", kind, compression, 14 + len(body)) + body


def ice_string(data):
    return (bytes([len(data)]) if len(data) < 255 else struct.pack("<BI", 255, len(data))) + data


def ice_encapsulation(body):
    return struct.pack("<IBB", 6 + len(body), 1, 1) + body


def ice_invocation(operation, body=b"", context=b"value"):
    return (ice_string(b"name") + ice_string(b"") + b"\1" + ice_string(b"facet") +
            ice_string(operation.encode()) + b"\0\1" + ice_string(b"key") + ice_string(context) +
            ice_encapsulation(body))


def ice_request(number, operation, body=b"", compression=0):
    return ice(0, struct.pack("<I", number) + ice_invocation(operation, body), compression)


def ice_batch(*invocations):
    return ice(1, struct.pack("<I", len(invocations)) + b"".join(invocations))


def ice_reply(number, status=0, body=b""):
    return ice(2, struct.pack("<IB", number, status) + ice_encapsulation(body))


def zmtp_greeting(mechanism=b"NULL"):
    return b"\xff" + bytes(7) + b"\1\x7f\3\1" + mechanism.ljust(52, b"\0")


def zmtp_frame(flags, body):
    if len(body) > 255:
        return struct.pack(">BQ", flags | 2, len(body)) + body
    return bytes([flags, len(body)]) + body


def zmtp(*parts):
    return b"".join(zmtp_frame(1, part) for part in parts[:-1]) + zmtp_frame(0, parts[-1])


def zmtp_command(name, data=b""):
    return zmtp_frame(4, bytes([len(name)]) + name.encode() + data)


def zmtp_ready(socket_type, command="READY"):
    return zmtp_command(command, b"\x08Identity\0\0\0\2me\x0bSocket-Type" +
                        struct.pack(">I", len(socket_type)) + socket_type.encode())


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


THRIFT_CALL, THRIFT_REPLY, THRIFT_EXCEPTION, THRIFT_ONEWAY = range(1, 5)


def thrift(form, kind, name, number, body=b"", field=1):
    """`form` is strict, old or compact, with "framed " before it or not.

    The struct has `body` as a string, and then a map from a number to a list of structs.
    """
    name = name.encode()
    if form.endswith("compact"):
        data = (bytes([0x82, kind << 5 | 1]) + varint(number) + varint(len(name)) + name +
                b"\x08" + varint(2 * field) + varint(len(body)) + body +
                b"\x1b\1\x59\x80\1\x2c\x11\0\x17" + bytes(8) + b"\0\0")
    else:
        name = struct.pack(">I", len(name)) + name
        data = (name + bytes([kind]) if form.endswith("old") else bytes([128, 1, 0, kind]) + name)
        data += (struct.pack(">IBHI", number, 11, field, len(body)) + body +
                 struct.pack(">BHBBIiBI", 13, 9, 8, 15, 1, 64, 12, 2) +
                 b"\2\0\1\1\0\4\0\1" + bytes(8) + b"\0\0")
    return struct.pack(">I", len(data)) + data if form.startswith("framed") else data


def mqtt(first, body=b""):
    return bytes([first]) + varint(len(body)) + body


def mqtt_string(text):
    return struct.pack(">H", len(text)) + text.encode()


def mqtt_connect(version):
    return mqtt(0x10, mqtt_string("MQTT") + bytes([version, 2, 0, 60]) + b"\0" * (version == 5) +
                mqtt_string("client"))


def mqtt_publish(version, topic, payload, qos=0, properties=b""):
    return mqtt(0x30 | qos << 1, mqtt_string(topic) + (b"\0\7" if qos else b"") +
                (varint(len(properties)) + properties if version == 5 else b"") + payload)
