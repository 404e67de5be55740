# usage: source structure [GRAPH]
# Keep only where each thread and process was started, and the function that it runs.
local KEPT
fuse * ::pthread_start_thread ${1:-G}
put ::pthread_start_thread ${1:-G} KEPT
put ::__libc_start_main ${1:-G} KEPT
forwN 1 KEPT ${1:-G}
put "/::(main|pthread_create|thrd_create|v?fork|posix_spawnp?)'.*/" ${1:-G} KEPT
backward KEPT ${1:-G}
keep KEPT ${1:-G}
