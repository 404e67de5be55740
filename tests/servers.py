"""Debian's servers, started on 127.0.0.1, and small clients for them.

Each starter is a context manager that takes a folder for the server's files, and `under`: the
words to put before its command, such as heddle's. Other options are Popen's.
"""

import contextlib
import getpass
import http.client
import os
import shutil
import socket
import subprocess
from pathlib import Path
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


def certificate(folder):
    """A file with a new private key and its self-signed certificate, for a starter's `tls`."""
    path = folder / "server.pem"
    harness.run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                "-nodes", "-subj", "/CN=localhost", "-keyout", path, "-out", path)
    return path


def redis(folder, *arguments, under=(), tls=None, **options):
    port = harness.free_port()
    listen = ("--port", 0, "--tls-port", port, "--tls-cert-file", tls, "--tls-key-file", tls,
              "--tls-auth-clients", "no") if tls else ("--port", port)
    return _serving(port, *under, "/usr/bin/redis-server", "--bind", "127.0.0.1", *listen,
                    "--dir", folder, "--save", "", *arguments, **options)


def memcached(folder, *arguments, under=(), **options):
    """Started by root, it becomes nobody."""
    port = harness.free_port()
    return _serving(port, *under, "/usr/bin/memcached", "-l", "127.0.0.1", "-p", port, "-U", 0,
                    "-u", "nobody", *arguments, cwd=folder, **options)


# Its own are in /var/lib, where a test may not write.
NGINX_TEMPORARY_PATHS = " ".join(f"{kind}_temp_path {kind};"
                                 for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))


def nginx(folder, under=(), workers=2, upstream=None, settings="", listen="", http="", tls=None,
          **options):
    """Serves folder/www, or passes requests on to the port `upstream`. `settings` go in its server
    block, which may log in the format "bytes", `listen` after its address, and `http` before it.

    Started by root, its workers become nobody, who must be let in.
    """
    port = harness.free_port()
    if tls:
        listen += " ssl"
        settings += f"ssl_certificate {tls}; ssl_certificate_key {tls}; ssl_protocols TLSv1.3;"
    proxy = f"location / {{ proxy_pass http://127.0.0.1:{upstream}; }}" if upstream else ""
    (folder / "www").mkdir(exist_ok=True)
    (folder / "nginx.conf").write_text(f"""
        daemon off; pid nginx.pid; worker_processes {workers}; events {{}}
        http {{
            access_log off; sendfile on; {NGINX_TEMPORARY_PATHS} {http}
            log_format bytes
                '$request_length $bytes_sent $upstream_bytes_sent $upstream_bytes_received';
            server {{ listen 127.0.0.1:{port} {listen}; root www; {proxy} {settings} }}
        }}""")
    return _serving(port, *under, "/usr/sbin/nginx", "-p", folder, "-c", "nginx.conf",
                    "-e", "stderr", **options)


def haproxy(folder, upstream, under=(), threads=2, tls=None, **options):
    """Passes HTTP requests on to the port `upstream`."""
    port = harness.free_port()
    (folder / "haproxy.cfg").write_text(f"""
        global
            nbthread {threads}
            maxconn 100
        defaults
            mode http
            timeout connect 60s
            timeout client 60s
            timeout server 60s
        listen proxy
            bind 127.0.0.1:{port} {f"ssl crt {tls}" if tls else ""}
            server backend 127.0.0.1:{upstream}\n""")
    return _serving(port, *under, "/usr/sbin/haproxy", "-db", "-f", folder / "haproxy.cfg",
                    **options)


def apache(folder, under=(), upstream=None, tls=None, mpm="mpm_event", **options):
    """Serves folder/www by HTTP/1 and HTTP/2, or passes requests on to the port
    `upstream`. Started by root, its one child becomes nobody, who must be let in."""
    port = harness.free_port()
    (folder / "www").mkdir(exist_ok=True)
    modules = (mpm, "authz_core", *(("proxy", "proxy_http") if upstream else ("http2",)))
    modules += ("ssl",) if tls else ()
    secure = ("SSLEngine on", f"SSLCertificateFile {tls}") if tls else ()
    (folder / "httpd.conf").write_text("\n".join([
        *(f"LoadModule {name}_module /usr/lib/apache2/modules/mod_{name}.so" for name in modules),
        "ServerName localhost", f"Listen 127.0.0.1:{port}", "PidFile httpd.pid",
        "ErrorLog error.log", "DefaultRuntimeDir .", "User nobody", "Group nogroup",
        "StartServers 1", "ServerLimit 1", "ThreadsPerChild 16", "MaxRequestWorkers 16",
        "MinSpareThreads 1", "MaxKeepAliveRequests 0", "KeepAliveTimeout 600", "DocumentRoot www",
        f"ProxyPass / http://127.0.0.1:{upstream}/" if upstream else "Protocols h2 h2c http/1.1",
        *secure, ""]))
    return _serving(port, *under, "/usr/sbin/apache2", "-d", folder, "-f", "httpd.conf",
                    "-DFOREGROUND", **options)


def mosquitto(folder, under=(), **options):
    port = harness.free_port()
    settings = folder / "mosquitto.conf"
    settings.write_text(f"listener {port} 127.0.0.1\nallow_anonymous true\nlog_dest none\n")
    return _serving(port, *under, "/usr/sbin/mosquitto", "-c", settings, **options)


def mariadb(folder, under=(), tls=None, **options):
    """Has the table shop.items (id, price), and lets anyone in."""
    port, user = harness.free_port(), getpass.getuser()
    common = ("--no-defaults", f"--user={user}", f"--datadir={folder / 'mariadb'}",
              "--table-open-cache=200", "--innodb-log-file-size=4M",
              "--innodb-buffer-pool-size=16M", "--skip-grant-tables")
    (folder / "mariadb").mkdir()
    harness.run("/usr/sbin/mariadbd", *common, "--bootstrap", input="CREATE DATABASE shop;\n"
                "CREATE TABLE shop.items (id INT AUTO_INCREMENT PRIMARY KEY, price INT);\n")
    return _serving(port, *under, "/usr/sbin/mariadbd", *common, "--bind-address=127.0.0.1",
                    f"--port={port}", f"--socket={folder / 'mariadb.socket'}",
                    "--skip-name-resolve", f"--log-error={folder / 'mariadb.log'}",
                    *((f"--ssl-cert={tls}", f"--ssl-key={tls}") if tls else ()), **options)


@contextlib.contextmanager
def postgresql(folder, under=(), tls=None, **options):
    """Has the table items (id, price) in the database postgres, and lets the user postgres in.

    Started by root, it runs as nobody, who must be let into `folder`. SIGINT stops it.
    """
    port, data, log = harness.free_port(), folder / "postgresql", folder / "postgresql.log"
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    data.mkdir()
    user = ()
    if os.geteuid() == 0:
        for path in filter(None, (data, tls)):
            shutil.chown(path, "nobody")
        user = "setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"
    harness.run(*user, programs / "initdb", "-A", "trust", "-U", "postgres", "-N", data, cwd=data)
    harness.run(*user, programs / "postgres", "--single", "-D", data, "postgres", cwd=data,
                input="CREATE TABLE items (id serial PRIMARY KEY, price int);\n")
    secure = ("-l", f"--ssl_cert_file={tls}", f"--ssl_key_file={tls}") if tls else ()
    with (open(log, "w") as errors,
          _serving(port, *under, *user, programs / "postgres", "-D", data, "-h", "127.0.0.1",
                   "-p", port, "-k", "", "-c", "autovacuum=off", *secure, cwd=data, stderr=errors,
                   **options) as server):
        harness.wait_for(lambda: "ready to accept" in log.read_text(), "PostgreSQL to start")
        yield server


def program(_folder, command, *arguments, under=(), **options):
    """A server that takes its port after the words of `command`, and then `arguments`."""
    port = harness.free_port()
    return _serving(port, *under, *command, port, *arguments, **options)


# What the Ice samples link with: the first for Ice 3.7, and the second since 3.8.
ICE_LIBRARY = "libIce++11" if Path("/usr/lib/x86_64-linux-gnu/libIce++11.so").exists() else "libIce"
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


def redis_command(*words):
    parts = [str(word).encode() for word in words]
    return (b"*%d\r\n" % len(parts)
            + b"".join(b"$%d\r\n%s\r\n" % (len(part), part) for part in parts))


class RedisClient(_Client):
    def call(self, *words):
        """One command, in one send. Gives a string, a number, a list or None."""
        self.socket.sendall(redis_command(*words))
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
