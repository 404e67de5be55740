# usage: source python [GRAPH]
# Drop Python's imports and GIL, and hide the interpreter and the standard library's plumbing.
local CHORES

put _frozen_importlib* ${1:-G} CHORES
put ::*_gil ${1:-G} CHORES
dropStacks CHORES ${1:-G}

# The interpreter's own frames, which --native and other tools' stacks have.
absPatern @python3* ${1:-G}
absPatern @libpython3* ${1:-G}
absPatern ::Py* ${1:-G}
absPatern ::_Py* ${1:-G}

# Layers that only start the program's functions, or pass its calls on.
absPatern threading.Thread._bootstrap* ${1:-G}
absPatern threading.Thread.run ${1:-G}
absPatern concurrent.futures.thread._* ${1:-G}
absPatern asyncio.base_events.* ${1:-G}
absPatern asyncio.events.* ${1:-G}
absPatern asyncio.runners.* ${1:-G}
absPatern @_asyncio* ${1:-G}
absPatern contextlib.* ${1:-G}
absPatern runpy.* ${1:-G}
absPatern selectors.* ${1:-G}
absPatern socket.SocketIO.* ${1:-G}
