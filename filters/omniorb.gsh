# usage: source omniorb [GRAPH]
# Keep omniORB's requests, in client and server, without the ORB's housekeeping.
local REQUESTS CHORES

# In a server, from reading a request to sending its reply.
put omni::GIOP_S::handleRequest ${1:-G} REQUESTS
backN 1 REQUESTS ${1:-G}

# In a client, from the stub down.
put omniObjRef::_invoke ${1:-G} CHORES
backN 1 CHORES ${1:-G}
add CHORES REQUESTS

forward REQUESTS ${1:-G}
keep REQUESTS ${1:-G}

# Borrowing a connection and giving it back, and telling the ORB's other threads about it.
unset CHORES
put omni::IOP_C_Holder::* ${1:-G} CHORES
put omni::giopServer::notifyWk* ${1:-G} CHORES
put omni::SocketHolder::* ${1:-G} CHORES
put omni::tcpActiveConnection::* ${1:-G} CHORES
put omni_thread::*_value ${1:-G} CHORES
put omni::giopImpl1?::outputMessageBegin ${1:-G} CHORES
put omni::giopImpl1?::inputMessageEnd ${1:-G} CHORES
put omni::giopImpl1?::inputQueueMessage ${1:-G} CHORES
put omni::GIOP_C::RequestCompleted ${1:-G} CHORES
forward CHORES ${1:-G}
exclude CHORES ${1:-G}

# Locks have done their job, which was to reveal the functions that take them.
remove ::pthread_mutex_* ${1:-G}

# Layers that only pass bytes on.
absPatern omni::giopImpl1?::* ${1:-G}
absPatern omni::tcpConnection::* ${1:-G}
absPatern omni::tcpAddress::* ${1:-G}
absPatern omni::tcpSocket::* ${1:-G}
absPatern omni_condition::* ${1:-G}

# The glue that omniidl generates between the ORB and a servant.
absPatern ::_0RL_lcfn_* ${1:-G}
