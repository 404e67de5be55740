# usage: source only PATTERN [GRAPH]
# Keep only the stacks that have a matching frame.
local FOUND
put $1 ${2:-G} FOUND
keepStacks FOUND ${2:-G}
