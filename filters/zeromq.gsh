# usage: source zeromq [GRAPH]
# Keep the threads that use ZeroMQ, without its housekeeping.
local PLAIN THREADS CHORES REAPER BUSY INSIDE LOOPS LAYERS
copy ${1:-G} PLAIN; unfuse PLAIN

# The program's threads that call the library, and the I/O threads that work for them.
put ::zmq_* PLAIN THREADS
put zmq::* PLAIN THREADS
put libzmq::* PLAIN THREADS
backward THREADS PLAIN
keepStacks THREADS PLAIN

# Making and ending contexts, sockets and connections.
put "/::zmq_(ctx_\w+|init|term|socket|close|(un)?bind|(dis)?connect|setsockopt)'.*/" PLAIN CHORES
put zmq::*listener*::* PLAIN CHORES
put zmq::*connecter*::* PLAIN CHORES
put ::pthread_setname_np PLAIN CHORES

# The loop that reaps closed sockets, unless the input has merged it with an I/O loop.
put zmq::reaper_t::* PLAIN REAPER
add REAPER CHORES
backward REAPER PLAIN
put ::send PLAIN BUSY
put ::recv PLAIN BUSY
put zmq::io_thread_t::* PLAIN BUSY
backward BUSY PLAIN
exclude BUSY REAPER
put zmq::epoll_t::* REAPER CHORES
dropStacks CHORES PLAIN
keep PLAIN ${1:-G}

# The library's layers, with its own locks and polls, whose waits then count for their callers.
put zmq::* PLAIN LAYERS
put libzmq::* PLAIN LAYERS
put *thread[*ZMQbg* PLAIN LAYERS
copy LAYERS INSIDE
forwN 1 INSIDE PLAIN
put ::pthread_mutex_* INSIDE LAYERS
put ::poll INSIDE LAYERS
put ::epoll_wait INSIDE LAYERS

# Of those, an I/O loop stays, and each handler of that which reads or writes.
put ::epoll_wait INSIDE LOOPS
backN 1 LOOPS PLAIN
put zmq::epoll_t::* PLAIN LOOPS
forwN 1 LOOPS PLAIN
exclude LAYERS INSIDE
backward INSIDE PLAIN
keep INSIDE LOOPS
exclude LOOPS LAYERS
abstract LAYERS ${1:-G}
absPatern ::pthread_start_thread ${1:-G}
