# usage: source threads [GRAPH]
# Show each thread as a call from the code that created it.
local INSIDE
fuse ::pthread_create* ::pthread_start_thread* ${1:-G}

# What pthread_create calls, but for the new thread.
put ::pthread_create* ${1:-G} INSIDE
forwN 1 INSIDE ${1:-G}
remove ::pthread_create* INSIDE
remove ::pthread_start_thread* INSIDE
forward INSIDE ${1:-G}
exclude INSIDE ${1:-G}

absPatern ::pthread_create* ${1:-G}
absPatern ::pthread_start_thread* ${1:-G}
