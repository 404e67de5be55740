#include "collector/scan/libc_calls.h"

static const struct {
    const char *symbol;
    int passes;
} calling_back[] = {
    {"qsort", 3},
    {"qsort_r", 3},
    {"bsearch", NO_ARGUMENT},
    {"lfind", NO_ARGUMENT},
    {"lsearch", NO_ARGUMENT},
    {"tsearch", 2},
    {"tfind", 2},
    {"tdelete", 2},
    {"twalk", 1},
    {"tdestroy", 1},
    {"ftw", 1},
    {"ftw64", 1},
    {"nftw", 1},
    {"nftw64", 1},
    {"scandir", NO_ARGUMENT},
    {"scandir64", NO_ARGUMENT},
    {"pthread_once", 1},
    {"call_once", 1},
    {"dl_iterate_phdr", 0},
    {"dlopen", NO_ARGUMENT},
    {"dlclose", NO_ARGUMENT},
    {"swapcontext", NO_ARGUMENT},
    {"setcontext", NO_ARGUMENT},
};

/* Their code does not show it, since it has computed jumps or calls the vDSO. */
static const char *const only_computing[] = {
    "memcpy",  "memmove", "mempcpy", "__memcpy_chk", "__memmove_chk", "__mempcpy_chk", "memcmp",
    "bcmp",    "strcmp",  "strncmp", "strcasecmp",   "strncasecmp",   "strcpy",        "stpcpy",
    "strncpy", "stpncpy", "strcat",  "strncat",      "clock_gettime"};

static LibcCall *entry_for(GHashTable *calls, const char *symbol)
{
    LibcCall *call = g_hash_table_lookup(calls, symbol);
    if (!call) {
        call = g_memdup2(&(LibcCall){.passes = NO_ARGUMENT}, sizeof *call);
        g_hash_table_insert(calls, (char *)symbol, call);
    }
    return call;
}

GHashTable *libc_calls_new(void)
{
    GHashTable *calls = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    for (RowId id = 0; id < (RowId)BOUNDARY_COUNT; id++) {
        const BoundaryRow *row = boundaries_row(id);
        if (boundaries_find(row->symbol) != row)
            continue;
        LibcCall *call = entry_for(calls, row->symbol);
        call->boundary = row;
        if (row->form == FORM_create)
            call->passes = (int)row->detail;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(calling_back); i++) {
        LibcCall *call = entry_for(calls, calling_back[i].symbol);
        call->passes = calling_back[i].passes;
        call->calls_back = true;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(only_computing); i++)
        entry_for(calls, only_computing[i])->only_computes = true;
    *entry_for(calls, "__libc_start_main") = (LibcCall){.calls_back = true, .starts_main = true};
    return calls;
}
