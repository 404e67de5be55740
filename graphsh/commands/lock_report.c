#include "graphsh/commands/lock_report.h"

#include "common/fail.h"
#include "common/parallel.h"
#include "graphsh/completeness/recorded.h"
#include "graphsh/model/names.h"

void lock_report_clear(LockReport *report)
{
    g_clear_pointer(&report->usage, lock_usage_free);
    lock_sharing_clear(&report->sharing);
    g_free(report->uncertain);
    g_free(report->shared);
    g_string_free(report->text, true);
}

bool lock_check_recorded(Shell *shell, GError **error)
{
    const CallTree *tree = shell_tree(shell);
    uint32_t watched = 0, traced = 0;
    for (TreeThreadId id = 0; id < tree_summary(tree)->threads; id++) {
        watched += locks_were_watched(tree_thread(tree, id));
        traced += tree_thread(tree, id)->trace != NULL;
    }
    const uint32_t unwatched = tree_summary(tree)->threads - watched;
    if (watched == 0 && unwatched > 0) {
        fail(error, traced ? "locks were not recorded: add lock to heddle's --watch"
                           : "the input has stacks but no lock addresses, so one lock cannot be "
                             "told from another: record the program with heddle");
        return false;
    }
    if (unwatched > 0)
        text_note("%u of %u threads are left out, as their input has no lock addresses", unwatched,
                  watched + unwatched);
    const char *futex_user = recorded_find_futex_user(tree);
    if (futex_user)
        text_note("%s uses futexes, and any locks built on them are left out; name their "
                  "functions with --lock-at to record them",
                  futex_user);
    return true;
}

char *lock_name(const Objects *objects, ObjectId lock)
{
    GString *name = g_string_new(NULL);
    objects_append_name(objects, lock, name);
    return g_string_free(name, false);
}

char *lock_brief_name(const Objects *objects, ObjectId lock)
{
    g_autofree char *name = lock_name(objects, lock);
    return name_shorten(name);
}

GPtrArray *lock_libraries(const CallTree *tree, const GArray *functions)
{
    GPtrArray *libraries = g_ptr_array_new();
    for (guint i = 0; i < functions->len; i++) {
        const char *module = tree_function(tree, lock_share_at(functions, i)->id)->module;
        if (*module && !g_ptr_array_find_with_equal_func(libraries, module, g_str_equal, NULL))
            g_ptr_array_add(libraries, (void *)module);
    }
    return libraries;
}

static json_t *with_figures(json_t *json, const LockFigures *figures)
{
    json_object_update_new(
        json,
        json_pack("{sI sI sI sI sI sI sI sI}", "acquired", (json_int_t)figures->acquired,
                  "contended", (json_int_t)figures->contended, "wait_ns",
                  (json_int_t)figures->wait_ns, "hold_ns", (json_int_t)figures->hold_ns, "retaken",
                  (json_int_t)figures->retaken, "failed", (json_int_t)figures->failed,
                  "max_wait_ns", (json_int_t)figures->max_wait_ns, "max_hold_ns",
                  (json_int_t)figures->max_hold_ns));
    return json;
}

GArray *lock_pids(const CallTree *tree, const GArray *threads)
{
    GArray *pids = ARRAY_OF(uint32_t);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < threads->len; i++) {
        const uint32_t pid = tree_thread(tree, lock_share_at(threads, i)->id)->pid;
        if (g_hash_table_add(seen, GUINT_TO_POINTER(pid)))
            g_array_append_val(pids, pid);
    }
    return pids;
}

static json_t *place_json(const LockReport *report, ObjectId lock, const GArray *threads)
{
    const Object *object = objects_get(context_objects(report->context), lock);
    const bool is_shared = object_is_in_shared_memory(object);
    g_autoptr(GArray) pids = lock_pids(report->context->tree, threads);
    json_t *pid_list = json_array();
    for (guint i = 0; i < pids->len; i++)
        json_array_append_new(pid_list, json_integer(g_array_index(pids, uint32_t, i)));
    return json_pack("{so ss? so}", "pids", pid_list, "file",
                     is_shared ? object->shared.path : NULL, "offset",
                     is_shared ? json_integer((json_int_t)object->shared.offset) : json_null());
}

static json_t *lock_json(const LockReport *report, const LockTotal *total)
{
    const CallTree *tree = report->context->tree;
    g_autofree char *name = lock_name(context_objects(report->context), total->lock);
    g_autoptr(GArray) threads = lock_usage_shares(report->usage, total, SHARES_BY_THREAD);
    g_autoptr(GArray) functions = lock_usage_shares(report->usage, total, SHARES_BY_FUNCTION);
    g_autoptr(GPtrArray) libraries = lock_libraries(tree, functions);
    json_t *thread_list = json_array(), *function_list = json_array(), *library_list = json_array();
    for (guint i = 0; i < threads->len; i++)
        json_array_append_new(
            thread_list, json_integer(tree_thread(tree, lock_share_at(threads, i)->id)->number));
    for (guint i = 0; i < functions->len; i++) {
        const TreeFunction *function = tree_function(tree, lock_share_at(functions, i)->id);
        json_t *json = json_pack("{ss ss}", "name", function->name, "module", function->module);
        json_array_append_new(function_list,
                              with_figures(json, &lock_share_at(functions, i)->figures));
    }
    for (guint i = 0; i < libraries->len; i++)
        json_array_append_new(library_list, json_string(libraries->pdata[i]));
    json_t *json = with_figures(json_pack("{ss}", "name", name), &total->figures);
    json_object_update_new(
        json, json_pack("{sI sI sI sb sb so sI so so}", "id", (json_int_t)total->lock, "pid",
                        (json_int_t)lock_first_thread(report->context, total->lock)->pid,
                        "requests", (json_int_t)report->sharing.requests[total->lock], "shared",
                        bitset_has(report->sharing.shared, total->lock), "may_be_several",
                        objects_may_be_several(context_objects(report->context), total->lock),
                        "threads", thread_list, "all_threads", (json_int_t)total->all_threads,
                        "functions", function_list, "libraries", library_list));
    json_object_update_new(json, place_json(report, total->lock, threads));
    return json;
}

void lock_report_print_json(const LockReport *report)
{
    if (text_format() == FORMAT_CSV) {
        json_t *list = json_array();
        for (uint32_t i = 0; i < lock_usage_count(report->usage); i++)
            json_array_append_new(list, lock_json(report, lock_usage_get(report->usage, i)));
        table_print_json(list);
        return;
    }
    text_print("[");
    for (uint32_t i = 0; i < lock_usage_count(report->usage) && !text_is_unwanted(); i++) {
        text_print(i > 0 ? "," : "");
        text_print_json(lock_json(report, lock_usage_get(report->usage, i)));
    }
    text_print("]\n");
}

Cell *lock_fill_figures(Cell *cells, const LockFigures *figures)
{
    *cells++ = INTEGER_CELL(figures->acquired);
    *cells++ = INTEGER_CELL(figures->contended);
    *cells++ = figures->contended ? DURATION_CELL(figures->wait_ns) : NULL_CELL;
    *cells++ = DURATION_CELL(figures->hold_ns);
    return cells;
}

typedef struct {
    LockReport *report;
    const Bitset *members;
    const uint32_t *groups;
} ReportJob;

enum { PART_SHARING, PART_USAGE, PARTS };

static void fill_part(void *data, uint32_t part)
{
    const ReportJob *job = data;
    LockReport *report = job->report;
    if (part == PART_SHARING)
        report->sharing = lock_sharing_find(report->context, job->members);
    else
        report->usage = lock_usage_new(report->context, job->members, job->groups);
}

void lock_report_fill(LockReport *report, const Graph *graph, const uint32_t *groups)
{
    Context *context = report->context;
    parallel_for(PARTS, PARTS, fill_part, &(ReportJob){report, graph->members, groups});
    report->shared = bitset_new(objects_count(context_objects(context)));
    report->uncertain = bitset_new(objects_count(context_objects(context)));
    BITSET_FOR_EACH(lock, lock_usage_locks(report->usage)) {
        if (bitset_has(report->sharing.shared, lock))
            bitset_add(report->shared, groups[lock]);
        if (objects_may_be_several(context_objects(context), lock))
            bitset_add(report->uncertain, groups[lock]);
    }
}
