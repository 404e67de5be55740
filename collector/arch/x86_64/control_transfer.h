/* Where execution goes after an instruction. */
#pragma once

typedef enum { FLOW_ON, FLOW_CALL, FLOW_JUMP, FLOW_BRANCH, FLOW_RETURN } Flow;
