# usage: source nostartup [GRAPH]
# Drop what a process does before it turns to the network.
local NETWORK PLAIN LOADING PLUGINS STAYING

put ::accept ${1:-G} NETWORK
put ::accept4 ${1:-G} NETWORK
put ::connect ${1:-G} NETWORK
put ::recv* ${1:-G} NETWORK
put ::epoll_*wait* ${1:-G} NETWORK
put ::poll ${1:-G} NETWORK
put ::ppoll ${1:-G} NETWORK
put ::select ${1:-G} NETWORK
put ::pselect ${1:-G} NETWORK
dropBefore NETWORK ${1:-G}

# Samples do not show a first call, so in them only the loader and static constructors are known.
copy ${1:-G} PLAIN; unfuse PLAIN
put ::_dl_start* PLAIN LOADING
put ::_dl_init PLAIN LOADING
put ::call_init@libc PLAIN LOADING
put ::__libc_csu_init PLAIN LOADING
put ::_GLOBAL__sub_I_* PLAIN LOADING
put ::__static_initialization_and_destruction_* PLAIN LOADING
forward LOADING PLAIN

# A plugin may be loaded at any time.
put ::dlopen PLAIN PLUGINS
put ::_dl_open PLAIN PLUGINS
exclude LOADING PLUGINS
forward PLUGINS PLAIN
exclude PLUGINS LOADING

# A thread that a constructor started runs on, and may be linked to it.
copy ${1:-G} STAYING
exclude LOADING STAYING
backward STAYING ${1:-G}
exclude STAYING LOADING
dropStacks LOADING ${1:-G}
