/* What the parts of the reader share while a file loads. reader.c feeds chunks to records.c, which
 * leaves events to event_decoder.c; frames.c comes last, when every site has its final name. */
#pragma once

#include "trace/bytes.h"
#include "trace/contents.h"
#include "trace/format.h"
#include "trace/trace.h"

typedef struct CallLoader CallLoader;
typedef struct Window Window;

typedef struct {
    StackId outer;
    SiteId site;
    bool cut;
} Stack;

typedef struct {
    Trace *trace;
    GArray *stacks; /* Stack */
    CallLoader *calls;
    Window *window;     /* NULL while all is loaded */
    GArray *milestones; /* TraceMilestone, after each events record; or NULL */
    uint32_t body_count;
    uint32_t first_set;     /* the first pointer set of this section */
    uint64_t sample_ns;     /* of this section's latest sample */
    bool has_timed_records; /* so a section's record is not where reading begins */
    bool lacks_thread;      /* the record being read is of a thread that is not loaded */
    uint64_t allowance;     /* bytes that may still be spent; it grows as the file is read */
    const char *refusal;    /* why the file cannot be opened at all, or NULL */
} Loader;

enum { MAX_IDS = INT32_MAX }; /* of each kind, calls included */

/* Each of these three returns false after setting loader->refusal. */
bool loader_spend(Loader *loader, uint64_t bytes);
bool loader_append(Loader *loader, GArray *array, const void *element);
bool loader_refuse(Loader *loader, const char *why);

static inline void loader_saw_time(Loader *loader, uint64_t time_ns)
{
    loader->trace->summary.end_ns = MAX(loader->trace->summary.end_ns, time_ns);
}

/* False at the first record that is malformed or refused. What came before it stands. */
bool records_load(Loader *loader, Bytes chunk);

CallLoader *calls_new(Loader *loader);
bool calls_load(CallLoader *calls, Bytes *record);
void calls_begin_section(CallLoader *calls);
/* Loads the pending calls of threads that had no event in the window. */
void calls_end_window(CallLoader *calls);
void calls_find_left(CallLoader *calls);
void calls_find_creators(CallLoader *calls);
void calls_free(CallLoader *calls);

bool contexts_load_set(Loader *loader, Bytes *in);
bool contexts_load_calls(Loader *loader, Bytes *in);
void contexts_index(Trace *trace); /* once all calls are loaded */

/* Gives each sample its thread, unless it sets loader->refusal. */
void lives_resolve(Loader *loader);

/* Gives each body and sample its frame, unless it sets loader->refusal. */
void frames_build(Loader *loader);
