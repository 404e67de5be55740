# usage: source node [GRAPH]
# Drop V8's compilers and collector, and hide V8, libuv and Node's own C++ and JavaScript.
local CHORES

put *PlatformWorkerThread ${1:-G} CHORES
put v8::internal::Heap::* ${1:-G} CHORES
put v8::internal::Compiler::* ${1:-G} CHORES
dropStacks CHORES ${1:-G}

absPatern v8::* ${1:-G}
absPatern ::Builtins_* ${1:-G}
absPatern ::[generated] ${1:-G}
absPatern node:* ${1:-G}
absPatern ::uv_* ${1:-G}
absPatern @node ${1:-G}
absPatern @libnode ${1:-G}
absPatern @libuv ${1:-G}
