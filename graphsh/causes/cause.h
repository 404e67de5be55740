#pragma once

#include "graphsh/model/tree.h"
#include "graphsh/traffic/doubt.h"

typedef enum {
    CAUSE_NONE,
    CAUSE_CREATE,  /* pthread_create -> the new thread's outermost invocation */
    CAUSE_EXIT,    /* pthread_exit, or else the outermost invocation -> the join or wait for it */
    CAUSE_FORK,    /* fork, spawn or exec -> the new image's outermost invocation */
    CAUSE_SIGNAL,  /* signal or broadcast -> the condition wait that it ended */
    CAUSE_POST,    /* post -> the semaphore wait that took it */
    CAUSE_FUTEX,   /* wake -> wait */
    CAUSE_UNLOCK,  /* unlock or condition wait -> the lock that waited for it */
    CAUSE_MESSAGE, /* write -> the read whose first byte it wrote */
} CauseKind;
/* A wait begins before what ends it, so a cause may have a higher id than its effect. */
typedef struct {
    InvocationId cause; /* NO_ID with CAUSE_NONE */
    CauseKind kind;
    bool inferred;
    Doubt doubt; /* why it is inferred */
} Cause;
