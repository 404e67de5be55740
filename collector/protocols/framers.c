/* The protocols that Heddle frames. Where two become sure at one step, the earlier is chosen. */
#include "collector/protocols/framer.h"

const Framer *const FRAMERS[] = {
    NULL,
};
