#include "graphsh/commands/lock_report.h"
#include "graphsh/format/label.h"
#include "graphsh/shell/command.h"

/* These limit the text, unless --all is given. */
enum { MAX_FRAMES = 12, MAX_NAMED = 8 };

/* After the last comes the first. */
static const DeadlockStep *step_at(const Deadlock *deadlock, guint index)
{
    return &g_array_index(deadlock->steps, DeadlockStep, index < deadlock->steps->len ? index : 0);
}

static json_t *name_json(Context *context, ObjectId lock)
{
    g_autofree char *name = lock == NO_ID ? NULL : lock_name(context_objects(context), lock);
    return name ? json_string(name) : json_null();
}

static json_t *id_json(InvocationId id)
{
    return id == NO_ID ? json_null() : json_integer(id);
}

/* Outermost first. */
static json_t *stack_json(const CallTree *tree, InvocationId id)
{
    json_t *stack = id == NO_ID ? json_null() : json_array();
    for (; id != NO_ID; id = tree_parent_of(tree, id))
        json_array_insert_new(stack, 0,
                              json_string(tree_function(tree, tree_function_of(tree, id))->name));
    return stack;
}

static json_t *deadlock_json(Context *context, const Deadlock *deadlock)
{
    const CallTree *tree = context->tree;
    json_t *locks = json_array(), *edges = json_array(), *behind = json_array();
    for (guint i = 0; i < deadlock->steps->len; i++) {
        const DeadlockStep *step = step_at(deadlock, i);
        if (step->held != NO_ID)
            json_array_append_new(locks, name_json(context, step->held));
        json_array_append_new(edges,
                              json_pack("{sI sI so so so so so so}", "thread",
                                        (json_int_t)tree_thread(tree, step->thread)->number, "pid",
                                        (json_int_t)tree_thread(tree, step->thread)->pid, "held",
                                        name_json(context, step->held), "wanted",
                                        name_json(context, step->wanted), "held_call",
                                        id_json(step->took), "wanted_call", id_json(step->waits),
                                        "held_stack", stack_json(tree, step->took), "wanted_stack",
                                        stack_json(tree, step->waits)));
    }
    for (guint i = 0; i < deadlock->behind->len; i++)
        json_array_append_new(
            behind,
            json_integer(tree_thread(tree, g_array_index(deadlock->behind, uint32_t, i))->number));
    return json_pack("{so ss sb sI so so sb sb sI}", "locks", locks, "kind",
                     deadlock_kind_name(deadlock->kind), "actual", deadlock->kind != DEADLOCK_ORDER,
                     "pid", (json_int_t)tree_thread(tree, step_at(deadlock, 0)->thread)->pid,
                     "edges", edges, "blocked", behind, "doubtful", deadlock->doubted != NO_ID,
                     "gated", deadlock->is_gated, "first_alike", (json_int_t)deadlock->sample);
}

typedef struct {
    Context *context;
    guint max_frames, max_named;
} Printer;

/* Innermost first, each function with the line at which it made the call. */
static void print_stack(const Printer *printer, InvocationId id)
{
    const CallTree *tree = printer->context->tree;
    const TreeSite *callee = NULL;
    guint depth = 0;
    for (; id != NO_ID; id = tree_parent_of(tree, id)) {
        if (depth++ >= printer->max_frames)
            continue;
        const char *name = tree_function(tree, tree_function_of(tree, id))->brief;
        if (callee && callee->call_line) {
            g_autofree char *file = g_path_get_basename(callee->call_file);
            text_print_line("      %s  %s:%u", name, file, callee->call_line);
        } else {
            text_print_line("      %s", name);
        }
        callee = tree_site(tree, tree_site_of(tree, id));
    }
    if (depth > printer->max_frames)
        text_print_line("      and %u outer frames", depth - printer->max_frames);
}

static bool spans_processes(const CallTree *tree, const Deadlock *deadlock)
{
    for (guint i = 1; i < deadlock->steps->len; i++)
        if (tree_thread(tree, step_at(deadlock, i)->thread)->pid !=
            tree_thread(tree, step_at(deadlock, 0)->thread)->pid)
            return deadlock->kind != DEADLOCK_FORKED;
    return false;
}

static void print_step(const Printer *printer, const Deadlock *deadlock, guint index)
{
    Context *context = printer->context;
    const DeadlockStep *step = step_at(deadlock, index);
    const bool is_order = deadlock->kind == DEADLOCK_ORDER;
    g_autofree char *thread = label_thread(tree_thread(context->tree, step->thread));
    g_autofree char *process =
        spans_processes(context->tree, deadlock)
            ? g_strdup_printf(" in pid %u", tree_thread(context->tree, step->thread)->pid)
            : g_strdup("");
    text_print_line("  %s%s%s", thread, process,
                    step->waits != NO_ID                ? ""
                    : deadlock->kind == DEADLOCK_FORKED ? ", at the fork,"
                                                        : ", which has exited,");
    if (step->held != NO_ID) {
        g_autofree char *held = lock_brief_name(context_objects(context), step->held);
        text_print_line("    %s %s, taken %s", is_order || step->waits == NO_ID ? "held" : "holds",
                        held, step->took == NO_ID ? "before the recording" : "at");
        print_stack(printer, step->took);
    }
    if (step->wanted != NO_ID) {
        g_autofree char *wanted = lock_brief_name(context_objects(context), step->wanted);
        text_print_line("    %s %s at", is_order ? "and took" : "waits for", wanted);
    } else if (step->waits != NO_ID) {
        text_print_line("    waits to join t%u at",
                        tree_thread(context->tree, step_at(deadlock, index + 1)->thread)->number);
    }
    print_stack(printer, step->waits);
}

static char *name_locks(const Printer *printer, const Deadlock *deadlock)
{
    GString *text = g_string_new(NULL);
    guint count = 0;
    for (guint i = 0; i < deadlock->steps->len; i++) {
        const ObjectId lock = step_at(deadlock, i)->held;
        if (lock == NO_ID || count++ >= printer->max_named)
            continue;
        g_autofree char *name = lock_brief_name(context_objects(printer->context), lock);
        g_string_append_printf(text, "%s%s", count > 1 ? " → " : ": ", name);
    }
    if (count > printer->max_named)
        g_string_append_printf(text, " → %u more", count - printer->max_named);
    return g_string_free(text, false);
}

static void print_behind(const Printer *printer, const GArray *behind)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < MIN(behind->len, printer->max_named); i++)
        g_string_append_printf(
            text, " t%u",
            tree_thread(printer->context->tree, g_array_index(behind, TreeThreadId, i))->number);
    if (behind->len > printer->max_named)
        g_string_append_printf(text, " and %u more", behind->len - printer->max_named);
    if (behind->len > 0)
        text_print_line("  Blocked behind this:%s", text->str);
}

static void print_alike(const Printer *printer, const GArray *list, guint sample)
{
    guint count = 0;
    for (guint i = sample + 1; i < list->len; i++) {
        const Deadlock *other = &g_array_index(list, Deadlock, i);
        if (other->sample != sample || count++ >= printer->max_named)
            continue;
        g_autofree char *locks = name_locks(printer, other);
        text_print_line("  From the same stacks%s", locks);
    }
    if (count > printer->max_named)
        text_print_line("  and %u more, which --all names", count - printer->max_named);
}

static void print_doubt(const Printer *printer, const Deadlock *deadlock)
{
    g_autofree char *lock = lock_brief_name(context_objects(printer->context), deadlock->doubted);
    text_print_line("  Doubtful: no recorded call initialised or destroyed %s.", lock);
    text_print_line("  If its memory was reused, these were different locks and %s.",
                    deadlock->is_gated ? "did not keep the threads apart" : "there is no cycle");
}

static void print_deadlock(const Printer *printer, const GArray *list, guint index)
{
    static const char *const titles[] = {
        [DEADLOCK_CYCLE] = "Deadlock of threads that wait for each other",
        [DEADLOCK_SELF] = "Deadlock of a thread that waits for its own lock",
        [DEADLOCK_ABANDONED] = "Deadlock on a lock whose holder has exited",
        [DEADLOCK_FORKED] = "Deadlock on a lock that a fork copied while it was held",
        [DEADLOCK_ORDER] = "Lock order that could deadlock",
    };
    const Deadlock *deadlock = &g_array_index(list, Deadlock, index);
    g_autofree char *locks = name_locks(printer, deadlock);
    const CallTree *tree = printer->context->tree;
    const char *title = deadlock->doubted == NO_ID ? titles[deadlock->kind]
                        : deadlock->is_gated       ? "Cycle under a doubtful outer lock"
                                                   : "Doubtful cycle of lock addresses";
    if (spans_processes(tree, deadlock))
        text_print_line("%s, between processes%s", title, locks);
    else
        text_print_line("%s, in pid %u%s", title,
                        tree_thread(tree, step_at(deadlock, 0)->thread)->pid, locks);
    for (guint i = 0; i < MIN(deadlock->steps->len, printer->max_named); i++)
        print_step(printer, deadlock, i);
    if (deadlock->steps->len > printer->max_named)
        text_print_line("  and %u more threads, which --all shows",
                        deadlock->steps->len - printer->max_named);
    print_behind(printer, deadlock->behind);
    if (deadlock->doubted != NO_ID)
        print_doubt(printer, deadlock);
    if (deadlock->kind == DEADLOCK_ORDER)
        print_alike(printer, list, index);
    text_print("\n");
}

static void print_unexplained(const Printer *printer, const GArray *waits)
{
    Context *context = printer->context;
    for (guint i = 0; i < MIN(waits->len, printer->max_named); i++) {
        const InvocationId id = g_array_index(waits, InvocationId, i);
        g_autofree char *thread =
            label_thread(tree_thread(context->tree, tree_thread_of(context->tree, id)));
        g_autofree char *lock = lock_brief_name(context_objects(context),
                                                objects_lock_of(context_objects(context), id));
        text_print_line("%s was still waiting for %s, in no deadlock that the trace shows.", thread,
                        lock);
    }
    if (waits->len > printer->max_named)
        text_print_line("So were %u more threads.", waits->len - printer->max_named);
}

static void print_text(const Printer *printer, const Deadlocks *deadlocks)
{
    const GArray *list = deadlocks->list;
    guint orders = 0, doubtful = 0;
    for (guint i = 0; i < list->len; i++) {
        const Deadlock *deadlock = &g_array_index(list, Deadlock, i);
        orders += deadlock->kind == DEADLOCK_ORDER && deadlock->doubted == NO_ID;
        doubtful += deadlock->doubted != NO_ID;
        if (deadlock->sample == i && !text_is_unwanted())
            print_deadlock(printer, list, i);
    }
    const guint actual = list->len - orders - doubtful;
    text_print_line("Found %u deadlock%s, and %u lock order%s that could deadlock.", actual,
                    plural(actual), orders, plural(orders));
    if (doubtful > 0)
        text_print_line(
            "%u doubtful cycle%s could deadlock too, depending on whether memory was reused.",
            doubtful, plural(doubtful));
    if (deadlocks->unsearched_length || deadlocks->unlisted || deadlocks->too_deep)
        text_print_line("The search met a limit, so there may be more orders.");
    print_unexplained(printer, deadlocks->unexplained);
}

/* Notes where the search fell short, if it did. */
static void note_limits(const Deadlocks *deadlocks)
{
    if (deadlocks->unlisted)
        text_note("deadlocks: %" G_GUINT64_FORMAT " more cycles are not listed, as %d from the "
                  "same stacks are",
                  deadlocks->unlisted, DEADLOCKS_MAX_ALIKE);
    if (deadlocks->unsearched_length)
        text_note("deadlocks: the search stopped at its limit, so cycles of %u or more locks may "
                  "be missing",
                  deadlocks->unsearched_length);
    if (deadlocks->may_cross_processes)
        text_note("deadlocks: cycles between processes may be missing, as a trace is too old to "
                  "tell shared memory from private; record it again");
    if (deadlocks->too_deep)
        text_note("deadlocks: acquisitions that were not examined, because their thread held over "
                  "%d locks: %u",
                  DEADLOCKS_MAX_HELD, deadlocks->too_deep);
}

static bool run_deadlocks(Shell *shell, const Arguments *arguments, GError **error)
{
    Context *context = shell_context(shell);
    if (!lock_check_recorded(shell, error))
        return false;
    g_autoptr(Deadlocks) deadlocks = deadlocks_find(context);
    if (text_wants_json()) {
        json_t *list = json_array();
        for (guint i = 0; i < deadlocks->list->len; i++)
            json_array_append_new(
                list, deadlock_json(context, &g_array_index(deadlocks->list, Deadlock, i)));
        table_print_json(list);
    } else {
        const bool all = arguments->options[0];
        print_text(&(Printer){context, all ? G_MAXUINT : MAX_FRAMES, all ? G_MAXUINT : MAX_NAMED},
                   deadlocks);
    }
    note_limits(deadlocks);
    return true;
}

static const Command commands[] = {
    {.name = "deadlocks",
     .options = {{"--all", NULL}},
     .run = run_deadlocks,
     .help = "Show deadlocks that happened, and lock orders that could cause one, with stacks",
     .example = "deadlocks"},
};
COMMAND_TOPIC("Locks", commands)
