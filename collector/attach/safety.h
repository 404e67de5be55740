/* Stops a process at a safe point. */
#pragma once

#include "collector/attach/walker.h"

typedef enum {
    SAFE_TO_REBIND, /* the loader's tables are whole, and it is not binding anything */
    SAFE_TO_PATCH,  /* and a thread can call the shim */
    SAFE_TO_ENTER,  /* nor is the shim at work */
    SAFE_TO_LOAD,   /* a thread can call dlopen, if the others run meanwhile */
} Safety;

/* Stops every thread, as often as it takes but for a bounded time, and lists the modules. Returns
 * the thread to borrow, or NULL on failure. */
SeizedThread *safety_reach(Seized *seized, Walker *walker, Safety safety, GError **error);
