"""Servers under TLS: with OpenSSL's socket BIO, their own BIOs, memory BIOs, and GnuTLS."""

import contextlib
import signal
import ssl
from functools import partial

import servers
from real import cases, multiplexing, proxies, stores, web
from real.rig import Rig


def client_context():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


class SecuredSocket:
    """The part of a socket that a Wire uses. Unlike Python's own, it has the kernel's stamps."""

    def __init__(self, plain, protocols):
        self.plain, self.incoming, self.outgoing = plain, ssl.MemoryBIO(), ssl.MemoryBIO()
        context = client_context()
        context.set_alpn_protocols(protocols)
        self.session = context.wrap_bio(self.incoming, self.outgoing)
        self.stamps, self.close = [], plain.close
        self._complete(self.session.do_handshake)

    def _complete(self, operation):
        while True:
            try:
                with contextlib.suppress(ssl.SSLWantReadError):
                    return operation()
            finally:
                if self.outgoing.pending:
                    self.plain.sendall(self.outgoing.read())
            data, self.stamps, _, _ = self.plain.recvmsg(1 << 16, 64)
            assert data, "the server closed the connection"
            self.incoming.write(data)

    def sendall(self, data):
        if data:
            self._complete(partial(self.session.write, data))

    def recvmsg(self, size, _):
        return self._complete(partial(self.session.read, size)), self.stamps, 0, None


def secured(client_class, protocol="http/1.1"):
    def connect(port):
        client = client_class(port)
        client.socket = SecuredSocket(client.socket, [protocol])
        return client
    return connect


class GettingHttp2Client(multiplexing.Http2Client):
    requests = (("GET", "/here"),)


class SecuredMariadbClient(stores.MariadbClient):
    tls = client_context()


def _direct(name, starter, client, stop=signal.SIGTERM, **limits):
    def run(recording):
        server = recording.serve("server", starter, tls=servers.certificate(recording.scratch),
                                 stop=stop)
        (recording.scratch / "www").mkdir(exist_ok=True)
        (recording.scratch / "www/here").write_text("x" * 1000)
        recording.load(lambda: client(server.port))
    return Rig(f"{name}-tls", run, **{"rounds": 25} | limits)


def _proxy(name, starter, **limits):
    def run(recording):
        proxies.through(starter, recording, secured(web.HttpClient),
                        tls=servers.certificate(recording.scratch))
    return Rig(f"{name}-tls", run, rounds=100, **limits)


def _gnutls(folder, tls, under):
    return servers.program(folder, [web.built("gnutls_server.c")], tls, under=under)


RIGS = [
    _direct("http2", servers.apache, secured(GettingHttp2Client, "h2"),
            after_attach=multiplexing.COMPRESSED),
    _direct("nginx", partial(servers.nginx, settings="log_not_found off;"),
            secured(cases.PipeliningClient), most_doubted=1),
    _direct("redis", servers.redis, secured(stores.RedisClient)),
    _direct("postgresql", servers.postgresql, stores.PostgresqlClient, signal.SIGINT),
    _direct("mariadb", servers.mariadb, SecuredMariadbClient),
    _direct("gnutls", _gnutls, secured(web.HttpClient)),
    _proxy("haproxy", servers.haproxy),
    _proxy("asyncio", partial(proxies.script, "asyncio_proxy.py")),
    _proxy("node", partial(proxies.script, "node_proxy.cjs"), least_parents=0, most_doubted=1),
]
