/* The table of locks. */
#include "graphsh/commands/lock_report.h"
#include "graphsh/format/label.h"
#include "graphsh/model/names.h"
#include "graphsh/shell/command.h"
#include "graphsh/shell/console.h"

enum { DEFAULT_WIDTH = 100, FIGURES_WIDTH = 54, MIN_NAME_WIDTH = 26 };

static size_t line_width(void)
{
    return console_width() ?: DEFAULT_WIDTH;
}

/* A name that is too wide loses its outer scopes, or else its middle. */
static void fit_name(GString *text, size_t width)
{
    const size_t whole = text_width(text->str);
    const char *start = whole > width ? strstr(text->str, "::") : NULL;
    while (start && start > text->str && start[-1] != ' ')
        start--;
    const char *end = start ? strstr(start, "::") : NULL;
    for (; end; end = strstr(end + 1, "::")) {
        if (text_width(start) - text_width(end) > whole - width) {
            const gssize at = start - text->str;
            g_string_insert(g_string_erase(text, at, end - start), at, "…");
            return;
        }
    }
    text_shorten(text, width);
}

static bool is_shared(const LockReport *report, const LockTotal *total)
{
    return bitset_has(report->shared, total->group);
}

static bool may_be_several(const LockReport *report, const LockTotal *total)
{
    return bitset_has(report->uncertain, total->group);
}

static const char *describe_lock(const LockReport *report, const LockTotal *total)
{
    const Objects *objects = context_objects(report->context);
    g_autofree char *name = total->locks > 1 ? name_shorten(objects_get(objects, total->lock)->stem)
                                             : lock_brief_name(objects, total->lock);
    const char *mark = is_shared(report, total) ? "*" : may_be_several(report, total) ? "?" : " ";
    g_string_printf(report->text, "%s %s", mark, name);
    if (total->locks > 1)
        g_string_append_printf(report->text, " ×%u", total->locks);
    fit_name(report->text, MAX(line_width(), FIGURES_WIDTH + MIN_NAME_WIDTH) - FIGURES_WIDTH);
    return report->text->str;
}

typedef struct {
    const LockReport *report;
    GPtrArray *totals; /* LockTotal: those of one process */
    GString *threads;
} LockRows;

/* As many of its functions as fit on a line, and their libraries. */
static const char *describe_takers(const void *data, size_t row)
{
    enum { MAX_LIBRARIES = 2, MORE_WIDTH = sizeof " and 999 more" };
    const LockRows *listing = data;
    const CallTree *tree = listing->report->context->tree;
    g_autoptr(GArray) functions =
        lock_usage_shares(listing->report->usage, listing->totals->pdata[row], SHARES_BY_FUNCTION);
    g_autoptr(GPtrArray) libraries = lock_libraries(tree, functions);
    g_autoptr(GString) end = g_string_new(NULL);
    for (guint i = 0; i < MIN(libraries->len, MAX_LIBRARIES); i++)
        g_string_append_printf(end, "%s%s", i ? ", " : " (", (const char *)libraries->pdata[i]);
    g_string_append(end, libraries->len > MAX_LIBRARIES ? ", …)" : libraries->len ? ")" : "");
    const size_t room = line_width() - MIN(text_width(end->str) + MORE_WIDTH, line_width() / 2);
    GString *text = g_string_assign(listing->report->text, "      by ");
    guint count = 0;
    for (; count < functions->len; count++) {
        const char *name = tree_function(tree, lock_share_at(functions, count)->id)->brief;
        if (count > 0 && text_width(text->str) + strlen(", ") + text_width(name) > room)
            break;
        g_string_append_printf(text, "%s%s", count ? ", " : "", name);
    }
    fit_name(text, room);
    if (count < functions->len)
        g_string_append_printf(text, " and %u more", functions->len - count);
    return g_string_append(text, end->str)->str;
}

static void fill_lock(const void *data, size_t row, Cell *cells)
{
    const LockRows *listing = data;
    const LockTotal *total = listing->totals->pdata[row];
    g_string_printf(listing->threads, "%u", total->threads);
    if (total->all_threads > total->threads)
        g_string_append_printf(listing->threads, " of %u", total->all_threads);
    *cells++ = INTEGER_CELL(total->lock);
    cells = lock_fill_figures(cells, &total->figures);
    *cells++ = TEXT_CELL(listing->threads->str);
    *cells = TEXT_CELL(describe_lock(listing->report, total));
}

static void print_process(const LockReport *report, GPtrArray *own, bool has_title)
{
    g_autoptr(GString) threads = g_string_new(NULL);
    const LockTotal *first = own->pdata[0];
    if (!lock_owning_image(report->context, first->lock)) {
        text_print_line("In shared memory");
    } else if (has_title) {
        const TreeThread *thread = lock_first_thread(report->context, first->lock);
        text_print_line("%s, pid %u", label_process(report->context->tree, thread), thread->pid);
    }
    table_print(&(Table){.columns = {{"id", COLUMN_NUMERIC},
                                     {"acquired", COLUMN_NUMERIC},
                                     {"contended", COLUMN_NUMERIC},
                                     {"wait_ns", COLUMN_NUMERIC},
                                     {"hold_ns", COLUMN_NUMERIC},
                                     {"threads", COLUMN_NUMERIC},
                                     {"  lock", 0}},
                         .rows = own->len,
                         .remark = describe_takers,
                         .fill = fill_lock,
                         .data = &(LockRows){report, own, threads}});
}

/* The first rows, as a GPtrArray of LockTotal for each process and one for shared memory. */
static GPtrArray *rows_by_process(const LockReport *report, uint32_t count)
{
    GPtrArray *processes = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) by_image = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; i < count; i++) {
        const LockTotal *total = lock_usage_get(report->usage, i);
        const TraceProcess *image = lock_owning_image(report->context, total->lock);
        GPtrArray *own = g_hash_table_lookup(by_image, image);
        if (!own) {
            g_ptr_array_add(processes, own = g_ptr_array_new());
            g_hash_table_insert(by_image, (void *)image, own);
        }
        g_ptr_array_add(own, (void *)total);
    }
    return processes;
}

static void print_table(const LockReport *report, uint32_t limit)
{
    const uint32_t count = lock_usage_count(report->usage);
    if (count == 0) {
        text_print("No member was seen to take a lock. To record a program's own lock functions, "
                   "give heddle --lock-at ACQUIRE,RELEASE.\n");
        return;
    }
    uint32_t locks = 0, shown = 0;
    bool has_shared = false, has_uncertain = false;
    for (uint32_t i = 0; i < count; i++) {
        const LockTotal *total = lock_usage_get(report->usage, i);
        locks += total->locks;
        shown += i < limit ? total->locks : 0;
        has_shared = has_shared || (i < limit && is_shared(report, total));
        has_uncertain = has_uncertain ||
                        (i < limit && !is_shared(report, total) && may_be_several(report, total));
    }
    g_autoptr(GPtrArray) processes = rows_by_process(report, MIN(count, limit));
    for (guint i = 0; i < processes->len && !text_is_unwanted(); i++) {
        print_process(report, processes->pdata[i], processes->len > 1);
        text_print("\n");
    }
    if (has_uncertain)
        text_print_line(
            "? Its address may have been reused: no recorded call initialised or destroyed it.");
    text_print(has_shared ? "* Shared between requests. " : "");
    if (shown < locks)
        text_print_line("%u of %u locks; --all lists each, and `lock ID` shows one.", shown, locks);
    else
        text_print_line("%u lock%s; `lock ID` shows one.", locks, plural(locks));
}

static bool run_locks(Shell *shell, const Arguments *arguments, GError **error)
{
    g_auto(LockReport) report = {.text = g_string_new(NULL)};
    report.context = shell_context(shell);
    if (!lock_check_recorded(shell, error))
        return false;
    requests_prepare(report.context);
    const bool lists_each = arguments->options[0] || text_wants_json();
    g_autofree uint32_t *groups = lists_each ? lock_groups_single(context_objects(report.context))
                                             : lock_groups_alike(report.context);
    lock_report_fill(&report, arguments->at[0].graph, groups);
    if (text_wants_json())
        lock_report_print_json(&report);
    else
        print_table(&report, lists_each ? UINT32_MAX : LOCK_REPORT_ROWS);
    return true;
}

static const Command commands[] = {
    {.name = "locks",
     .parameters = {GRAPH_OR_G},
     .options = {{"--all", NULL}},
     .run = run_locks,
     .help = "List the locks that the members take, with contention, times and who takes them",
     .example = "follow 0 R; locks R"},
};
COMMAND_TOPIC("Locks", commands)
