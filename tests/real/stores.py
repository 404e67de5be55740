"""Redis, memcached, MariaDB and PostgreSQL."""

import signal
import socket
import time

import psycopg
import pymysql

import servers
from mariadb_client import QuietConnection
from real import checks
from real.rig import simple_rig
from real.truth import Call
from real.wire import Subscribed, Wire

PIPELINE = 16


class RedisClient(Wire):
    protocol = "redis"
    commands = (("SET", "key", "value"), ("GET", "key"), ("INCR", "key"), ("DEL", "none"))

    @staticmethod
    def encode(words):
        return (f"*{len(words)}\r\n" + "".join(f"${len(w)}\r\n{w}\r\n" for w in words)).encode()

    def take_reply(self):
        """Returns its status."""
        line = self.take_until()
        if line[0] == "$" and line != "$-1":
            self.take(int(line[1:]) + 2)
        for _ in range(int(line[1:]) if line[0] == "*" else 0):
            self.take_reply()
        return line[1:].split()[0] if line[0] == "-" else "OK"

    def ask(self, *commands):
        self.send(b"".join(map(self.encode, commands)))
        return [self.answered(words[0], self.take_reply(), alone=len(commands) == 1)
                for words in commands]

    def round(self):
        return [call for words in self.commands for call in self.ask(words)]


class PipeliningRedisClient(RedisClient):
    def round(self):
        return self.ask(*self.commands * (PIPELINE // len(self.commands)))


class RedisPublisher(Subscribed, RedisClient):
    def new_subscriber(self, port):
        subscriber = RedisClient(port)
        self.opening += subscriber.ask(("SUBSCRIBE", self.topic))
        return subscriber

    def round(self):
        calls = self.ask(("PUBLISH", self.topic, "news"))
        for subscriber in self.subscribers:
            subscriber.take_reply()
        self.stay_idle()
        return calls


class MemcachedClient(Wire):
    protocol = "memcached"
    commands = (b"set key 0 0 5\r\nvalue\r\n", b"get key\r\n", b"delete none\r\n")

    def take_reply(self):
        """Returns its status, which is its last line."""
        while (line := self.take_until()).startswith("VALUE"):
            self.take_until()
        return line

    def ask(self, *commands):
        self.send(b"".join(commands))
        return [self.answered(command.split()[0].decode(), self.take_reply(),
                              alone=len(commands) == 1) for command in commands]

    def round(self):
        """Each command alone, and then all in a pipeline."""
        return [call for command in self.commands
                for call in self.ask(command)] + self.ask(*self.commands)


class SqlClient:
    """The libraries' own time is in what they measure, which is thus an upper bound."""

    statements = ("INSERT INTO items (price) VALUES (7)", "SELECT price FROM items WHERE id = 1",
                  "DELETE FROM missing")

    def close(self):
        self.connection.close()

    def execute(self, statement):
        start_ns = time.monotonic_ns()
        status = self.status_of(statement)
        return Call(*self.ports, self.protocol, statement.split()[0], status, 0,
                    time.monotonic_ns() - start_ns)

    def round(self):
        return [self.execute(statement) for statement in self.statements]


class MariadbClient(SqlClient):
    protocol = "mysql"
    tls = None

    def __init__(self, port):
        self.connection = QuietConnection(port, ssl=self.tls)
        self.ports = port, self.connection._sock.getsockname()[1]

    def status_of(self, statement):
        try:
            self.connection.query(statement)
            return "OK"
        except pymysql.ProgrammingError as error:
            return str(error.args[0])


class PostgresqlClient(SqlClient):
    protocol = "postgresql"

    def __init__(self, port):
        self.connection = psycopg.connect(host="127.0.0.1", port=port, user="postgres",
                                          autocommit=True, prepare_threshold=None)
        with socket.fromfd(self.connection.fileno(), socket.AF_INET, socket.SOCK_STREAM) as copy:
            self.ports = port, copy.getsockname()[1]

    def status_of(self, statement):
        try:
            # A binary result needs the extended protocol; the others go by the simple one.
            self.connection.execute(statement, binary=statement.startswith("SELECT"))
            return "OK"
        except psycopg.ProgrammingError as error:
            return error.sqlstate


RIGS = [
    simple_rig("redis", servers.redis, RedisClient, rounds=25),
    simple_rig("redis-pipeline", servers.redis, PipeliningRedisClient, rounds=25,
               most_doubted=1),
    simple_rig("redis-subscribe", servers.redis, RedisPublisher),
    simple_rig("memcached", servers.memcached, MemcachedClient, rounds=20),
    simple_rig("mariadb", servers.mariadb, MariadbClient, rounds=25,
               checks=(checks.one_shape("INSERT"),)),
    simple_rig("postgresql", servers.postgresql, PostgresqlClient, stop=signal.SIGINT, rounds=25),
]
