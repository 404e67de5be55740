"""Debian's servers, started on 127.0.0.1, and small clients for them.

Each starter is a context manager that takes a folder for the server's files, and `under`: the
words to put before its command, such as heddle's. Other options are Popen's.
"""

import contextlib
import http.client
import socket
import subprocess
from typing import NamedTuple

import harness


class Server(NamedTuple):
    process: subprocess.Popen
    port: int


@contextlib.contextmanager
def _serving(port, *command, **options):
    options.setdefault("stdout", subprocess.DEVNULL)
    with harness.server(*command, ready=lambda: harness.is_listening(port), **options) as process:
        yield Server(process, port)


def redis(folder, *arguments, under=(), **options):
    port = harness.free_port()
    return _serving(port, *under, "/usr/bin/redis-server", "--bind", "127.0.0.1", "--port", port,
                    "--dir", folder, "--save", "", *arguments, **options)


def memcached(folder, *arguments, under=(), **options):
    """Started by root, it becomes nobody."""
    port = harness.free_port()
    return _serving(port, *under, "/usr/bin/memcached", "-l", "127.0.0.1", "-p", port, "-U", 0,
                    "-u", "nobody", *arguments, cwd=folder, **options)


def nginx(folder, under=(), workers=2, upstream=None, settings="", **options):
    """Serves folder/www, or passes requests on to the port `upstream`. `settings` go in its server
    block, which may log in the format "bytes".

    Started by root, its workers become nobody, who must be let in.
    """
    port = harness.free_port()
    proxy = f"location / {{ proxy_pass http://127.0.0.1:{upstream}; }}" if upstream else ""
    (folder / "www").mkdir(exist_ok=True)
    temporary = "".join(f"{kind}_temp_path {kind}; "
                        for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(f"""
        daemon off; pid nginx.pid; worker_processes {workers}; events {{}}
        http {{
            access_log off; sendfile on; {temporary}
            log_format bytes
                '$request_length $bytes_sent $upstream_bytes_sent $upstream_bytes_received';
            server {{ listen 127.0.0.1:{port}; root www; {proxy} {settings} }}
        }}""")
    return _serving(port, *under, "/usr/sbin/nginx", "-p", folder, "-c", "nginx.conf",
                    "-e", "stderr", **options)


def mosquitto(folder, under=(), **options):
    port = harness.free_port()
    settings = folder / "mosquitto.conf"
    settings.write_text(f"listener {port} 127.0.0.1\nallow_anonymous true\nlog_dest none\n")
    return _serving(port, *under, "/usr/sbin/mosquitto", "-c", settings, **options)


OMNIORB_POOL = ("-ORBthreadPerConnectionPolicy", 0)


class Sample(NamedTuple):
    process: subprocess.Popen
    client: tuple  # its command, which lacks only the number of requests

    def ask(self, requests, quit=False, under=()):
        """Runs the client and gives its output. With `quit`, waits for the server to end well."""
        output = harness.run(*under, *self.client, requests, *["quit"] * quit).stdout
        assert not quit or self.process.wait(harness.TIMEOUT_S) == 0
        return output


@contextlib.contextmanager
def sample(name, folder, *arguments, under=(), **options):
    """The server of a pair in samples/: "hello" (omniORB), "ice" or "zeromq".

    omniORB has a thread for each connection, unless its arguments are OMNIORB_POOL.
    """
    programs, address = harness.BUILD / "samples", folder / f"{name}.address"
    address.unlink(missing_ok=True)
    with harness.server(*under, programs / f"{name}-server", address, *arguments,
                        ready=address.exists, **options) as process:
        yield Sample(process, (programs / f"{name}-client", address))


class _Client(contextlib.AbstractContextManager):
    def __init__(self, port):
        self.socket = socket.create_connection(("127.0.0.1", port), harness.TIMEOUT_S)
        self.replies = self.socket.makefile("rb")

    def __exit__(self, *_):
        self.replies.close()
        self.socket.close()

    def _line(self):
        return self.replies.readline().decode().removesuffix("\r\n")

    def _block(self, size):
        return self.replies.read(size + 2)[:-2].decode()


class RedisClient(_Client):
    def call(self, *words):
        """One command, in one send. Gives a string, a number, a list or None."""
        parts = [str(word).encode() for word in words]
        self.socket.sendall(b"*%d\r\n" % len(parts)
                            + b"".join(b"$%d\r\n%s\r\n" % (len(part), part) for part in parts))
        return self._reply()

    def _reply(self):
        line = self._line()
        kind, rest = line[:1], line[1:]
        assert kind in ("+", ":", "$", "*"), f"redis answered {line!r}"
        if kind in "+:":
            return rest if kind == "+" else int(rest)
        if rest == "-1":
            return None
        return self._block(int(rest)) if kind == "$" else [self._reply() for _ in range(int(rest))]


class MemcachedClient(_Client):
    def set(self, key, value):
        self.socket.sendall(f"set {key} 0 0 {len(value.encode())}\r\n{value}\r\n".encode())
        assert self._line() == "STORED"

    def get(self, key):
        self.socket.sendall(f"get {key}\r\n".encode())
        if (line := self._line()) == "END":
            return None
        value = self._block(int(line.split()[3]))
        assert self._line() == "END"
        return value


def http_get(port, path):
    """The body, fetched on a connection of its own."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=harness.TIMEOUT_S)
    with contextlib.closing(connection):
        connection.request("GET", path)
        response = connection.getresponse()
        assert response.status == 200, response.status
        return response.read()
