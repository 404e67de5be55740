/* Chooses what is most particular to a function, among its strings and among its calls. */
#pragma once

#include "collector/symbols/contents.h"

/* The most telling of the strings that only this function uses, for g_free(); or NULL. */
char *hints_choose_string(const Contents *contents, const FunctionContents *function);

typedef struct {
    const char *name; /* as shown */
    guint calls;      /* how many places in the module call it */
} NamedCallee;

/* "sendmsg, inet_ntop": the rarest of an array of NamedCallee, for g_free(); or NULL. */
char *hints_choose_calls(GArray *callees);
