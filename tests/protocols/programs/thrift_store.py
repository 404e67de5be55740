"""usage: thrift_store.py STUBS FORM PORT

Serves store.thrift as the multiplexed service "Store". Its client is in rpc_clients.py.
"""

import sys
from types import SimpleNamespace

from thrift.protocol import TBinaryProtocol, TCompactProtocol
from thrift.server import TServer
from thrift.TMultiplexedProcessor import TMultiplexedProcessor
from thrift.transport import TSocket, TTransport


class OldProtocol(TBinaryProtocol.TBinaryProtocol):
    def __init__(self, transport):
        super().__init__(transport, strictWrite=False)

    def readMessageBegin(self):
        """Older releases leave this protocol's method names as bytes, and cannot dispatch them."""
        name, *rest = super().readMessageBegin()
        return name if isinstance(name, str) else name.decode(), *rest


PROTOCOLS = {"strict": TBinaryProtocol.TBinaryProtocol, "old": OldProtocol,
             "compact": TCompactProtocol.TCompactProtocol}


def layers(form):
    """The factories of the transport and of the protocol."""
    transport = (TTransport.TFramedTransportFactory() if form.startswith("framed")
                 else TTransport.TBufferedTransportFactory())
    return transport, SimpleNamespace(getProtocol=PROTOCOLS[form.split()[-1]])


def main(stubs, form, port):
    sys.path.append(stubs)
    from store import Store, ttypes

    class Handler:
        def fetch(self, key, _padding):
            if key == "missing":
                raise ttypes.Missing(key)
            return [ttypes.Item(True, 1.5, {"a": [1, -2**60], "b": []}, {True, False})] * 20

        def crash(self):
            raise RuntimeError("as asked")

        def note(self, _item):
            pass

    processor = TMultiplexedProcessor()
    processor.registerProcessor("Store", Store.Processor(Handler()))
    listener = TSocket.TServerSocket("127.0.0.1", int(port))
    TServer.TThreadedServer(processor, listener, *layers(form)).serve()


if __name__ == "__main__":
    main(*sys.argv[1:])
