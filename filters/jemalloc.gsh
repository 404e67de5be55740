# usage: source jemalloc [GRAPH]
# Drop jemalloc's background threads, and the locks that it takes for itself.
local INSIDE CHORES
put @libjemalloc* ${1:-G} INSIDE
put ::je_* ${1:-G} INSIDE
put ::malloc_mutex_* ${1:-G} INSIDE

# A thread that it has started runs nothing else.
put ::pthread_start_thread ${1:-G} CHORES
forwN 1 CHORES ${1:-G}
keep INSIDE CHORES
put ::background_thread_entry ${1:-G} CHORES

forward INSIDE ${1:-G}
put ::pthread_mutex_* INSIDE CHORES
put ::pthread_cond_* INSIDE CHORES
dropStacks CHORES ${1:-G}
