# usage: source ice [GRAPH]
# Keep Ice's requests, without the run time's housekeeping.
local PLAIN STEPS PATHS REQUESTS LAYERS WAKING CHORES GLUE
copy ${1:-G} PLAIN; unfuse PLAIN

# A request is sent, dispatched, answered and completed, perhaps each on another thread.
# Ice 3.8 dispatches in ServantManager, and answers in a function that has no symbol.
put IceInternal::OutgoingAsync::invokeRemote PLAIN STEPS
put IceInternal::Incoming::invoke PLAIN STEPS
put IceInternal::ServantManager::dispatch PLAIN STEPS
put IceInternal::IncomingBase::response PLAIN STEPS
put IceInternal::OutgoingAsync::response PLAIN STEPS

# Each step is kept from the stub down, or from where its connection reads a message.
put IceInternal::OutgoingAsync::invoke PLAIN PATHS
add STEPS PATHS
backward PATHS PLAIN
put Ice::ConnectionI::* PATHS STEPS
put *Prx::* PATHS REQUESTS
put IceProxy::* PATHS REQUESTS
add STEPS REQUESTS
copy REQUESTS WAKING
forward REQUESTS PLAIN

# Finding a connection, or making one.
put *::_getRequestHandler REQUESTS CHORES
put IceInternal::RoutableReference::* REQUESTS CHORES
forward CHORES PLAIN
exclude CHORES REQUESTS
keep REQUESTS ${1:-G}

# The layers between the steps, the glue that slice2cpp generates, and locks, whose job was to
# reveal the functions that take them.
put Ice::* REQUESTS LAYERS
put IceInternal::* REQUESTS LAYERS
put IceUtil::* REQUESTS LAYERS
put libIce*::* REQUESTS LAYERS
put *::_iceI_* REQUESTS LAYERS
put *::_iceD* REQUESTS LAYERS
put IceInternal::ServantManager::dispatch REQUESTS GLUE
forwN 1 GLUE REQUESTS
put *::dispatch GLUE LAYERS
put ::pthread_mutex_* REQUESTS LAYERS
exclude STEPS LAYERS
abstract LAYERS ${1:-G}
source nostd ${1:-G}

# Ice wakes its timer and its connections' watchers at every step. The wake-ups that matter are a
# servant's, and that of the caller for whom a reply has come.
remove IceInternal::OutgoingAsync::response WAKING
forwN 1 WAKING ${1:-G}
unset CHORES
put ::pthread_cond_signal WAKING CHORES
put ::pthread_cond_broadcast WAKING CHORES
exclude CHORES ${1:-G}
