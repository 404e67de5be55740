# usage: source structure [GRAPH]
# Keep only where threads start, what they run, and their waits.
local KEPT
fuse "/::(pthread|thrd)_create'.*/" ::pthread_start_thread ${1:-G}
fuse "/::(v?fork|posix_spawnp?|exec[lv]p?e?)'.*/" ::__libc_start_main ${1:-G}
put ::pthread_start_thread ${1:-G} KEPT
put ::__libc_start_main ${1:-G} KEPT
forwN 1 KEPT ${1:-G}
put "/::(main|pthread_create|thrd_create|v?fork|posix_spawnp?|exec[lv]p?e?)'.*/" ${1:-G} KEPT
put "/::(p?poll|p?select|epoll_p?wait2?|accept4?|recv(from|m?msg)?)'.*/" ${1:-G} KEPT
put "/::(pthread_cond|cnd|sem)_(timed|clock)?wait'.*/" ${1:-G} KEPT
backward KEPT ${1:-G}
keep KEPT ${1:-G}
