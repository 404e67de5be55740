# usage: source go [GRAPH]
# Hide Go's runtime and the layers of its I/O, but not the calls that they lead to.
local PLAIN SCHEDULER LAYERS CALLS
copy ${1:-G} PLAIN; unfuse PLAIN

# Threads that look for goroutines to run, and the runtime's own goroutines.
put runtime.mstart PLAIN SCHEDULER
put runtime.mcall PLAIN SCHEDULER
put runtime.gcBgMarkWorker PLAIN SCHEDULER
put runtime.bgsweep PLAIN SCHEDULER
put runtime.bgscavenge PLAIN SCHEDULER
put runtime.forcegchelper PLAIN SCHEDULER
put runtime.runfinq PLAIN SCHEDULER
put runtime.runFinalizers PLAIN SCHEDULER
dropStacks SCHEDULER PLAIN
keep PLAIN ${1:-G}

put runtime.* PLAIN LAYERS
put runtime/internal/* PLAIN LAYERS
put internal/* PLAIN LAYERS
put syscall.* PLAIN LAYERS
put sync.runtime_* PLAIN LAYERS
put "net.(*netFD).*" PLAIN LAYERS
put *.gowrap* PLAIN LAYERS

# These are where a goroutine waits, wakes another or starts one.
put runtime.gopark PLAIN CALLS
put runtime.ready PLAIN CALLS
put runtime.newproc PLAIN CALLS
exclude CALLS LAYERS
abstract LAYERS ${1:-G}
