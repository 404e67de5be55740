"""A made-up server that asks Redis once for each request, and has delays where a test puts them."""

from causes.made_up import Trace

LOCK = 0x1000


class Shop:
    """Times are microseconds. Each step goes on from the end of the one before."""

    def __init__(self):
        self.trace, self.now, self.served, self.asked = Trace(), 100, 0, 0
        self.front = self.trace.accept(10, "127.0.0.1:80", "127.0.0.1:40000")
        self.redis = self.trace.connect(20, "127.0.0.1:40001", "127.0.0.1:6379")

    def call(self, caller, name, on, result=0, took=1, **more):
        stack = self.trace.same_stack("main", caller, f"{caller}_{name}")
        made = self.trace.call(stack, name, self.now, self.now + took, on, result, **more)
        self.now += took + 1
        return made

    def work(self, took, caller="compute"):
        self.now += took
        self.call(caller, "lock", LOCK, took=0)
        self.call(caller, "unlock", LOCK, took=0)

    def sync(self, took, caller="save"):
        self.call(caller, "sync", 0, took=took)

    def ask(self, took=50, status="OK"):
        self.trace.message("call", self.asked, self.call("ask", "send", self.redis, 20),
                           protocol="redis", operation="GET")
        self.trace.message("reply", self.asked, self.call("ask", "recv", self.redis, 5, took),
                           protocol="redis", status=status)
        self.asked += 1

    def serve(self, handle, operation="GET", status="200", protocol="http/1"):
        self.trace.message("call", self.served, self.call("read", "recv", self.front, 30),
                           protocol=protocol, operation=operation)
        handle()
        self.trace.message("reply", self.served, self.call("reply", "send", self.front, 40),
                           protocol=protocol, status=status)
        self.served += 1
        self.now += 100
