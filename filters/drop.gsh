# usage: source drop PATTERN [GRAPH]
# Drop the stacks that have a matching frame.
local FOUND
put $1 ${2:-G} FOUND
dropStacks FOUND ${2:-G}
