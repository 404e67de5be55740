/* What a JIT compiler has put at each address, and when. Times are CLOCK_MONOTONIC's. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct CodeHistory CodeHistory;

typedef struct {
    uint64_t start, bytes;
    const char *name;
    uint64_t earliest_ns, latest_ns; /* when it came to be there */
} CodeEntry;

CodeHistory *code_history_new(void);
void code_history_free(CodeHistory *history);

/* Entries come in the order in which they were made. Returns its lasting copy of the name, or NULL
 * once it is full, and from then on it names nothing. */
const char *code_history_add(CodeHistory *history, const CodeEntry *entry);

typedef struct {
    const char *name;   /* of all that may have been there in that time; NULL if not just one */
    bool is_superseded; /* something else is there now */
} CodeVerdict;

/* Equal names are one pointer, which lasts as long as the history. */
CodeVerdict code_history_judge(const CodeHistory *history, uint64_t address, uint64_t from_ns,
                               uint64_t until_ns);
