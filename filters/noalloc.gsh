# usage: source noalloc [GRAPH]
# Hide allocators; their work then counts for their callers.
local FOUND HANDLERS

# C and C++. The busy functions get a glob each, as a regular expression is tried on every call.
put ::malloc ${1:-G} FOUND
put ::calloc ${1:-G} FOUND
put ::realloc ${1:-G} FOUND
put ::free ${1:-G} FOUND
put "::operator new*" ${1:-G} FOUND
put "::operator delete*" ${1:-G} FOUND
put "/::(cfree|reallocarray|aligned_alloc|(posix_)?memalign|p?valloc)'.*/" ${1:-G} FOUND
put std::*allocator*>::*allocate ${1:-G} FOUND
put __gnu_cxx::*allocator*>::*allocate ${1:-G} FOUND

# glibc's own, for samples that lack the outer frames.
put "/::(_int_(malloc|free|realloc|memalign)|malloc_consolidate|sysmalloc)'.*/" ${1:-G} FOUND

# jemalloc, TCMalloc and mimalloc, as libraries or linked in.
put @libjemalloc* ${1:-G} FOUND
put @libtcmalloc* ${1:-G} FOUND
put @libmimalloc* ${1:-G} FOUND
put tcmalloc::* ${1:-G} FOUND
put "/::(je|tc|mi)_([a-z]*allocx?|free|cfree|new|delete)(array|_\w+)?'.*/" ${1:-G} FOUND

# Rust and Go.
put "/(__rustc::|::)__r(ust|dl|g)_(alloc|alloc_zeroed|realloc|dealloc)'.*/" ${1:-G} FOUND
put alloc::alloc::* ${1:-G} FOUND
put "<alloc::alloc::Global as *" ${1:-G} FOUND
put runtime.mallocgc ${1:-G} FOUND
put runtime.newobject ${1:-G} FOUND

# A signal handler that interrupts an allocator is not its work.
forward FOUND ${1:-G}
put ::[signal] FOUND HANDLERS
forward HANDLERS FOUND
exclude HANDLERS FOUND
abstract FOUND ${1:-G}
