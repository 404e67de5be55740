/* Function names as pictures show them. The caller frees every result. */
#pragma once

#include "graphsh/model/tree.h"

/* As name_shorten(), and a name that is still too long loses its middle. */
char *label_shorten(const char *name);

/* "t3 worker": its number, and its name or else its program's. */
char *label_thread(const TreeThread *thread);
/* The name that ps shows for a thread's process, as "gunicorn" where the program is python3. */
const char *label_process(const CallTree *tree, const TreeThread *thread);
static inline const char *label_process_of(const CallTree *tree, InvocationId id)
{
    return label_process(tree, tree_thread(tree, tree_thread_of(tree, id)));
}

/* "850 ns", "12.3 µs", "1.50 s" */
char *label_duration(uint64_t ns);
GString *label_append_duration(GString *text, uint64_t ns); /* returns `text` */
/* "850 B", "12.3 kB", "1.50 MB" */
char *label_bytes(uint64_t bytes);

typedef struct {
    char *scope;  /* "std::vector<a::b>"; NULL for "::recv" */
    char *method; /* "push_back"; the whole name if there is no scope */
} NameParts;

NameParts label_split(const char *name);
void name_parts_clear(NameParts *parts);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(NameParts, name_parts_clear)

/* Appends lines for what is known of: the name's origin, the source file, and where `site`, which
 * may be NULL, is called. */
void label_append_origin(GString *tooltip, const TreeFunction *function, const TreeSite *site);

/* What stands beside a name that says nothing: `mailbox.cpp, calls write`. NULL if there is neither
 * a file nor a hint. */
char *label_hint(const TreeFunction *function, Hint hint);

/* What a reader must know before trusting a frame or its name. */
typedef enum {
    MARK_INLINED,
    MARK_RECOVERED,
    MARK_VTABLE,
    MARK_STRING,
    MARK_TABLE,
    MARK_THREAD,
    MARK_MERGED,
    MARK_ALIAS,
    MARK_KINDS
} Mark;

/* Of some calls, how many have each mark. */
typedef struct {
    uint32_t of[MARK_KINDS];
} MarkCounts;

/* Of a name, wherever it is called. */
MarkCounts label_name_marks(const TreeFunction *function);
/* Of one call. */
MarkCounts label_marks(const CallTree *tree, TreeSiteId site);
/* " [inlined]" if all of the `calls` were, " [2 inlined]" if some; likewise for the others. */
void label_append_marks(GString *text, MarkCounts counts, uint32_t calls);
/* For a legend. */
const char *label_mark_word(Mark mark);
const char *label_mark_meaning(Mark mark);
