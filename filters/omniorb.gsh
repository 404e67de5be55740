# usage: source omniorb [GRAPH]
# Keep omniORB's requests, without the ORB's housekeeping.
local PLAIN REQUESTS CHORES
copy ${1:-G} PLAIN; unfuse PLAIN

# In a server, from reading a request to sending its reply.
put omni::GIOP_S::handleRequest PLAIN REQUESTS
backN 1 REQUESTS PLAIN

# In a client, from the stub down.
put omniObjRef::_invoke PLAIN CHORES
backN 1 CHORES PLAIN
add CHORES REQUESTS

forward REQUESTS PLAIN
keep REQUESTS ${1:-G}

# Borrowing a connection and giving it back, and telling the ORB's other threads about it.
unset CHORES
put omni::IOP_C_Holder::* PLAIN CHORES
put omni::giopServer::notifyWk* PLAIN CHORES
put omni::SocketHolder::* PLAIN CHORES
put omni::tcpActiveConnection::* PLAIN CHORES
put omni_thread::*_value PLAIN CHORES
put omni::giopImpl1?::outputMessageBegin PLAIN CHORES
put omni::giopImpl1?::inputMessageEnd PLAIN CHORES
put omni::giopImpl1?::inputQueueMessage PLAIN CHORES
put omni::GIOP_C::RequestCompleted PLAIN CHORES
forward CHORES PLAIN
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
