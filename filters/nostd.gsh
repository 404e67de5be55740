# usage: source nostd [GRAPH]
# Hide the C++ standard library, but not what it calls.

# Templates are compiled into the program, so they go by name.
absPatern std::* ${1:-G}
absPatern __gnu_cxx::* ${1:-G}
absPatern __cxxabiv1::* ${1:-G}
absPatern ::__gthread_* ${1:-G}
absPatern @libstdc++ ${1:-G}
absPatern @libc++* ${1:-G}

# For input that names no modules, and for programs that link the library statically.
absPatern libstdc++::* ${1:-G}
absPatern libc++*::* ${1:-G}
absPatern ::execute_native_thread_routine ${1:-G}
