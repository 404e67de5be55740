/* What the commands on locks share. */
#pragma once

#include "graphsh/locks/deadlocks.h"
#include "graphsh/locks/lock_usage.h"
#include "graphsh/locks/sharing.h"
#include "graphsh/shell/shell.h"
#include "graphsh/shell/table.h"

enum { LOCK_REPORT_ROWS = 20 }; /* in text, unless --all is given */

/* Fails if no input has lock calls with their locks, and notes it if only some have. */
bool lock_check_recorded(Shell *shell, GError **error);

/* The caller frees both. */
char *lock_name(const Objects *objects, ObjectId lock);
char *lock_brief_name(const Objects *objects, ObjectId lock);

typedef struct {
    Context *context;
    LockUsage *usage;
    LockSharing sharing;
    Bitset *shared;    /* the groups with a lock that more than one request is known to take */
    Bitset *uncertain; /* those with an object that may be several locks */
    GString *text;     /* for the current cell */
} LockReport;

/* Sets `usage`, `sharing`, `shared` and `uncertain`. */
void lock_report_fill(LockReport *report, const Graph *graph, const uint32_t *groups);
void lock_report_clear(LockReport *report);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LockReport, lock_report_clear)

void lock_report_print_json(const LockReport *report);

/* The cells acquired, contended, wait and hold. Returns the next. */
Cell *lock_fill_figures(Cell *cells, const LockFigures *figures);
/* The modules of some shares by function, each once. The caller frees the array. */
GPtrArray *lock_libraries(const CallTree *tree, const GArray *functions);
/* Likewise the pids, as uint32_t, of some shares by thread. */
GArray *lock_pids(const CallTree *tree, const GArray *threads);

static inline const LockShare *lock_share_at(const GArray *shares, size_t index)
{
    return &g_array_index(shares, LockShare, index);
}
