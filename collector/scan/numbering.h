/* Functions are found in no order, and known by their keys. This gives them their ids. */
#pragma once

#include "collector/scan/bindings.h"

typedef struct {
    FunctionKey key;
    ScanFunction function; /* its calls are those of Findings.calls */
} FoundFunction;

typedef struct {
    ScanCall call;                 /* without its caller, targets and `passed` */
    const Callee *callee, *passed; /* either may be NULL */
} FoundCall;

typedef struct {
    Scan *scan; /* borrowed */
    GArray *functions, *calls;
    GHashTable *taken;     /* the Callees whose address is taken */
    GHashTable *escaping;  /* those whose address is not only a start routine's */
    GHashTable *computing; /* those that only compute, if it is libc that defines them */
    const Callee *main;    /* or NULL */
} Findings;

Findings findings_new(Scan *scan);
void findings_clear(Findings *findings);

/* Puts the functions, calls and targets in the scan. `missing` is from bindings_missing(). */
void findings_number(Findings *findings, const GPtrArray *missing);
