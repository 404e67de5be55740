"""Debian's own clients of the data stores, doing what the protocols' less usual parts are for.

Each function takes a port and a folder, and returns how many requests it made, as a Counter by
operation and status. The status of a one-way message is None.
"""

import contextlib
import ctypes
import socket
from collections import Counter

import psycopg
import pymysql

import servers
from harness import TIMEOUT_S, run
from mariadb_client import QuietConnection
from protocols.store_bytes import binary


def use_redis(port, _folder):
    cli = "redis-cli", "-p", port
    run("redis-benchmark", "-p", port, "-n", 160, "-c", 1, "-P", 16, "-d", 3000,
        "-t", "ping_inline,set,lrange_100")
    with servers.RedisClient(port) as subscriber:
        subscriber.call("SUBSCRIBE", "news")
        run(*cli, "-3", "-r", 5, "PUBLISH", "news", "secret")
        run(*cli, "-3", "CONFIG", "GET", "*")
        run(*cli, "LPUSH", "key:__rand_int__", "secret")
        run(*cli, "secret")
    with servers.RedisClient(port) as client:
        client.socket.sendall(b"CLIENT REPLY OFF\r\nINCR a\r\nCLIENT REPLY SKIP\r\nINCR a\r\n")
        client.call("CLIENT", "REPLY", "ON")
        client.socket.sendall(b"CLIENT REPLY SKIP\r\nINCR a\r\n")
        for command in ("MULTI", "GET a", "EXEC"):
            client.call(*command.split())
    return Counter({("PING", "OK"): 160, ("SET", "OK"): 160, ("LPUSH", "OK"): 160,
                    ("LRANGE", "OK"): 160, ("CONFIG", "OK"): 3, ("SUBSCRIBE", "OK"): 1,
                    ("PUBLISH", "OK"): 5, ("message", None): 5, ("LPUSH", "WRONGTYPE"): 1,
                    ("", "ERR"): 1, ("INCR", None): 3, ("MULTI", "OK"): 1, ("GET", "OK"): 1,
                    ("EXEC", "OK"): 1})


def send_and_quit(port, data):
    with socket.create_connection(("127.0.0.1", port), TIMEOUT_S) as connection:
        connection.sendall(data)
        while connection.recv(1 << 16):
            pass


def use_memcached(port, _folder):
    large = b"secret" * 50000
    send_and_quit(port, b"\r\n".join([
        b"set a 0 0 %d" % len(large), large, b"set n 0 0 1 noreply", b"1", b"incr n 1",
        b"gets a n b", b"stats", b"stats slabs", b"touch b 1", b"secret", b"ms m 1 q", b"x",
        b"ms m 1 q ME", b"x", b"md b q", b"ma n q", b"mg b v q k", b"mg m v q k", b"mg m q O1 s",
        b"mn", b"mg b", b"me m", b"stats detail dump", b"flush_all", b"quit", b""]))
    send_and_quit(port, b"".join([
        binary(0x80, 1, b"a", large, bytes(8)), binary(0x80, 0x12, b"a", b"x", bytes(8)),
        binary(0x80, 13, b"b"), binary(0x80, 13, b"a"), binary(0x80, 10), binary(0x80, 12, b"b"),
        binary(0x80, 16), binary(0x80, 7)]))
    return Counter({("set", "STORED"): 1, ("set", None): 1, ("incr", "OK"): 1, ("gets", "END"): 1,
                    ("stats", "END"): 3, ("touch", "NOT_FOUND"): 1, ("", "ERROR"): 1,
                    ("ms", None): 2, ("md", None): 1, ("ma", None): 1,
                    ("mg", None): 1, ("mg", "VA"): 1, ("mg", "HD"): 1, ("mg", "EN"): 1,
                    ("me", "ME"): 1, ("flush_all", "OK"): 1, ("set", "OK"): 1, ("addq", None): 1,
                    ("getkq", None): 1, ("getkq", "OK"): 1, ("getk", "NOT_FOUND"): 1,
                    ("stat", "OK"): 1})


def run_prepared_statements(port):
    """By MariaDB's own library, which caches metadata and asks for progress reports."""
    library = ctypes.CDLL("libmariadb.so.3")
    library.mysql_init.restype = library.mysql_stmt_init.restype = ctypes.c_void_p
    connection = ctypes.c_void_p(library.mysql_init(None))
    assert library.mysql_real_connect(connection, b"127.0.0.1", b"root", None, b"shop", port, None,
                                      ctypes.c_ulong(0))
    statement = ctypes.c_void_p(library.mysql_stmt_init(connection))

    def execute():
        assert library.mysql_stmt_execute(statement) == 0
        while library.mysql_stmt_fetch(statement) == 0:
            pass

    for text, times in ((b"UPDATE items SET price = 1 LIMIT 1", 2),
                        (b"SELECT * FROM items LIMIT 2", 4)):
        assert library.mysql_stmt_prepare(statement, text, ctypes.c_ulong(len(text))) == 0
        for _ in range(times):
            execute()
    cursor_type, read_only = 1, ctypes.c_ulong(1)
    library.mysql_stmt_attr_set(statement, cursor_type, ctypes.byref(read_only))
    execute()  # Two fetches get a row each, and a third the end.
    library.mysql_stmt_close(statement)
    statement, text = ctypes.c_void_p(library.mysql_stmt_init(connection)), b"DELETE FROM items"
    assert library.mariadb_stmt_execute_direct(statement, text, ctypes.c_size_t(len(text))) == 0
    library.mysql_stmt_close(statement)
    assert library.mysql_query(connection, b"ALTER TABLE items ENGINE = MyISAM") == 0
    library.mysql_close(connection)


def use_mariadb(port, folder):
    (folder / "prices").write_text("".join(f"{price}\n" for price in range(20000)))
    flags = pymysql.constants.CLIENT.MULTI_STATEMENTS
    with QuietConnection(port, local_infile=True, client_flag=flags) as connection:
        cursor = connection.cursor()
        cursor.execute("LOAD DATA LOCAL INFILE %s INTO TABLE items (price)", str(folder / "prices"))
        cursor.execute("/* secret */ SELECT * FROM items LIMIT 600; DO 1; SELECT 'secret'")
        connection.ping()
        cursor.execute("SELECT REPEAT('x', 16777212)")
        with contextlib.suppress(pymysql.ProgrammingError):
            cursor.execute("secret")
    run_prepared_statements(port)
    return Counter({("LOAD", "OK"): 1, ("SELECT", "OK"): 2 + 5, ("QUERY", "1064"): 1,
                    ("PREPARE", "OK"): 3, ("UPDATE", "OK"): 2, ("FETCH", "OK"): 3,
                    ("DELETE", "OK"): 1, ("ALTER", "OK"): 1})


def use_postgresql(port, _folder):
    with psycopg.connect(host="127.0.0.1", port=port, user="postgres", autocommit=True,
                         prepare_threshold=1000) as connection:
        with connection.cursor().copy("COPY items (price) FROM STDIN") as copy:
            copy.write("7\n" * 5000)
        with connection.cursor().copy("COPY items TO STDOUT") as copy:
            list(copy)
        connection.execute("LISTEN secret")
        connection.execute("NOTIFY secret")
        for price in range(5):
            connection.execute("SELECT * FROM items WHERE price > %s", [price], prepare=True)
        with connection.pipeline():
            for price in range(50):
                connection.execute("INSERT INTO items (price) VALUES (%s)", [price])
        raw = connection.pgconn
        raw.enter_pipeline_mode()
        for statement in (b"DELETE FROM secret", b"VALUES (1)", b"VALUES (2)"):
            raw.send_query_params(statement, None)
        raw.pipeline_sync()
        while getattr(raw.get_result(), "status", None) != psycopg.pq.ExecStatus.PIPELINE_SYNC:
            pass
        raw.exit_pipeline_mode()
        raw.exec_params(b"COPY items (price) FROM STDIN", None)
        raw.put_copy_data(b"1\n")
        raw.put_copy_end()
        while raw.get_result():
            pass
        raw.exec_(b"SHOW ALL")
    return Counter({("COPY", "OK"): 3, ("LISTEN", "OK"): 1, ("NOTIFY", "OK"): 1,
                    ("NOTIFY", None): 1, ("PREPARE", "OK"): 1, ("SELECT", "OK"): 5,
                    ("DELETE", "42P01"): 1, ("VALUES", "unanswered"): 1, ("VALUES", "ABORTED"): 1,
                    ("INSERT", "OK"): 50, ("SHOW", "OK"): 1})
