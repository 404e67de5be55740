"""A client's connection, which times its own requests."""

import socket
import struct
import time

import harness
from real.truth import Call

SO_TIMESTAMPNS = 35
TIMESPEC = struct.Struct("qq")


class Wire:
    """A request leaves at some time during the call that sends it, and its reply arrives when the
    kernel stamps it. So the latency does not include a client's wait for a processor."""

    protocol = None

    def __init__(self, port):
        self.socket = socket.create_connection(("127.0.0.1", port), harness.TIMEOUT_S)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
        self.ports = port, self.socket.getsockname()[1]
        self._unread = b""
        self.sending_ns = self._sent_ns = self.arrived_ns = 0
        self._is_stamped = False

    def close(self):
        self.socket.close()

    def send(self, data):
        """Starts the clock."""
        self.sending_ns = time.time_ns()
        self.socket.sendall(data)
        self._sent_ns = time.time_ns()

    def receive(self):
        data, stamps, _, _ = self.socket.recvmsg(1 << 16, socket.CMSG_SPACE(TIMESPEC.size))
        assert data, "the server closed the connection"
        # The kernel begins to stamp a moment after the first socket asks for it.
        self._is_stamped = bool(stamps)
        seconds, nanoseconds = TIMESPEC.unpack(stamps[0][2]) if stamps else (0, time.time_ns())
        self.arrived_ns = seconds * 10**9 + nanoseconds
        return data

    def take(self, size):
        while len(self._unread) < size:
            self._unread += self.receive()
        data, self._unread = self._unread[:size], self._unread[size:]
        return data

    def take_until(self, end=b"\r\n"):
        while end not in self._unread:
            self._unread += self.receive()
        return self.take(self._unread.index(end) + len(end))[:-len(end)].decode()

    def answered(self, operation, status, alone=True, **fields):
        """The Call whose reply was just taken. Unless it was `alone` on the connection, the stamp
        may be that of a later reply, and so gives only an upper bound."""
        least_ns = max(self.arrived_ns - self._sent_ns, 0) if alone and self._is_stamped else 0
        return Call(*self.ports, self.protocol, operation, status, least_ns,
                    self.arrived_ns - self.sending_ns, **fields)


class Subscribed:
    """Makes a Wire a publisher, with subscribers to a topic of its own."""

    SUBSCRIBERS = 2

    def __init__(self, port):
        super().__init__(port)
        self.topic, self.opening = f"topic{self.ports[1]:05}", []
        self.subscribers = [self.new_subscriber(port) for _ in range(self.SUBSCRIBERS)]

    def close(self):
        for subscriber in self.subscribers:
            subscriber.close()
        super().close()

    @staticmethod
    def stay_idle():
        """For longer than the tolerance, so that a latency which takes in the pause is wrong."""
        time.sleep(0.01)
