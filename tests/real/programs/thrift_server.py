"""usage: thrift_server.py PORT FOLDER

Serves shop.thrift, whose generated code is in FOLDER, with a thread for each connection.
"""

import importlib
import sys

from thrift.server.TServer import TThreadedServer
from thrift.protocol.TBinaryProtocol import TBinaryProtocolFactory
from thrift.transport.TSocket import TServerSocket
from thrift.transport.TTransport import TFramedTransportFactory


class Shop:
    def price(self, item):
        return 2 * item

    def note(self, item):
        pass


sys.path.insert(0, sys.argv[2])
TThreadedServer(importlib.import_module("shop.Shop").Processor(Shop()),
                TServerSocket("127.0.0.1", int(sys.argv[1])), TFramedTransportFactory(),
                TBinaryProtocolFactory()).serve()
