#include "collector/probes/probes.h"

#include "collector/os/procfs.h"
#include "common/fail.h"
#include "common/order.h"
#include "common/plural.h"

typedef struct {
    Installer *installer;
    Choice *choice;
    ModulePlans *plans;
    Recording *recording;
    bool has_other_threads; /* which may be running any of its code, and cannot be stopped */
    bool needs_breakpoints;
} Answering;

/* What becomes of a function that has no probe. A breakpoint costs some hundreds of times as much,
 * so a few hot ones would falsify the times of a whole module, and keep ptrace on for them. */
typedef enum { GETS_BREAKPOINT, IS_LEFT_OUT, IS_MISSED, FALLBACK_COUNT } Fallback;

static Fallback fallback_of(const ChosenFunction *function)
{
    return function->request ? IS_MISSED : function->is_singled_out ? GETS_BREAKPOINT : IS_LEFT_OUT;
}

static guint count_plain(const GArray *functions)
{
    guint count = 0;
    FOR_EACH(const ChosenFunction, function, functions)
        count += !function->request;
    return count;
}

static void note_module_failed(Answering *answering, const ListedModule *listed,
                               const GArray *functions, const char *reason)
{
    const guint plain = count_plain(functions);
    const char *module = module_name(listed->module->module);
    answering->needs_breakpoints |= plain > 0;
    RECORDING_LOCKED(answering->recording);
    if (plain)
        recording_note(answering->recording, NOTE_REMARK, "%u function%s of %s need%s, because %s",
                       plain, plural(plain), module,
                       plain == 1 ? "s a breakpoint, which is slower"
                                  : " breakpoints, which are slower",
                       reason);
    if (plain < functions->len)
        recording_note(answering->recording, NOTE_WARNING,
                       "the lock and TLS functions of %s have no probes, because %s", module,
                       reason);
}

static void note_refused(Answering *answering, const ListedModule *listed, Fallback fallback,
                         guint count, const ProbeRefusal *first)
{
    static const char *const outcomes[FALLBACK_COUNT][2] = {
        [GETS_BREAKPOINT] = {"needs a breakpoint, which is slower and keeps ptrace on",
                             "need breakpoints, which are slower and keep ptrace on"},
        [IS_LEFT_OUT] = {"is left out unless --at names it, which gives it a breakpoint",
                         "are left out unless --at names them, which gives them breakpoints"},
        [IS_MISSED] = {"is not recorded", "are not recorded"},
    };
    const char *name = choice_describe(answering->choice, listed->module, first->start).name;
    RECORDING_LOCKED(answering->recording);
    recording_note(answering->recording, fallback == IS_MISSED ? NOTE_WARNING : NOTE_REMARK,
                   "%u function%s of %s cannot take a probe, and %s (%s%s: %s)", count,
                   plural(count), module_name(listed->module->module),
                   outcomes[fallback][count > 1], count > 1 ? "such as " : "", name, first->reason);
}

static void account_for_refusals(Answering *answering, const ListedModule *listed,
                                 const GArray *functions, const GArray *refusals)
{
    guint counts[FALLBACK_COUNT] = {0};
    ProbeRefusal first[FALLBACK_COUNT] = {0};
    const ProbeRefusal *all = (const ProbeRefusal *)(void *)refusals->data;
    FOR_EACH(const ChosenFunction, function, functions) {
        const guint index = BISECT(i, 0, refusals->len, all[i].start < function->address);
        const char *reason =
            function->is_wrapped ? "the shim wraps it, and records only some of its calls"
            : index < refusals->len && all[index].start == function->address ? all[index].reason
                                                                             : NULL;
        if (reason && counts[fallback_of(function)]++ == 0)
            first[fallback_of(function)] = (ProbeRefusal){function->address, reason};
    }
    for (Fallback fallback = 0; fallback < FALLBACK_COUNT; fallback++)
        if (counts[fallback])
            note_refused(answering, listed, fallback, counts[fallback], &first[fallback]);
    answering->needs_breakpoints |= counts[GETS_BREAKPOINT] > 0;
}

/* The loader may apply these after the probes are in. */
static bool has_text_relocations(ElfImage *image)
{
    g_autoptr(GArray) entries = image_read_dynamic(image);
    if (!entries)
        return false;
    FOR_EACH(const Elf64_Dyn, entry, entries)
        if (entry->d_tag == DT_TEXTREL ||
            (entry->d_tag == DT_FLAGS && entry->d_un.d_val & DF_TEXTREL))
            return true;
    return false;
}

static bool put_probes(Answering *answering, const ListedModule *listed, const GArray *functions,
                       GError **error)
{
    if (module_kind(listed->module->module) == MODULE_LOADER)
        return fail(error, "the loader runs before a thread can record");
    if (answering->installer->forbids_code)
        return fail(error, "the process forbids new executable memory, or has a seccomp filter "
                           "that may");
    if (answering->has_other_threads)
        return fail(error, "the program had started threads before the shim");
    if (has_text_relocations(binary_image(choice_binary(answering->choice, listed->module))))
        return fail(error, "the loader relocates its code");
    const ProbePlan *plan = module_plans_get(answering->plans, listed->module, functions);
    if (!plan)
        return fail(error, "%d functions have probes already", MAX_PROBES);
    g_autofree char *layout = module_plans_layout(listed, functions);
    if (probe_plan_object_size(plan) &&
        !installer_put_probes(answering->installer, listed, layout, plan, error))
        return false;
    account_for_refusals(answering, listed, functions, probe_plan_refusals(plan));
    return true;
}

/* A new module's classes can make an older one's methods match. Threads may be running those. */
static void look_for_late_matches(Answering *answering, const ListedModule *listed,
                                  const GArray *functions)
{
    g_autofree char *layout = module_plans_layout(listed, functions);
    bool has_singled_out = false;
    FOR_EACH(const ChosenFunction, function, functions)
        has_singled_out |= fallback_of(function) == GETS_BREAKPOINT;
    if (!has_singled_out || installer_has_layout(answering->installer, layout))
        return;
    answering->needs_breakpoints = true;
    RECORDING_LOCKED(answering->recording);
    const Tracee *tracee = task_table_find(answering->installer->tasks, answering->installer->pid);
    if (tracee && !tracee->needs_breakpoints)
        recording_note(answering->recording, NOTE_REMARK,
                       "functions of %s that matched only once it was running need breakpoints, "
                       "which are slower",
                       module_name(listed->module->module));
}

static void hook_loader(Answering *answering, const ListedModule *loader)
{
    g_autoptr(GError) error = NULL;
    if (installer_hook_loader(answering->installer, loader,
                              choice_binary(answering->choice, loader->module), &error) ||
        !choice_has_plain_functions(answering->choice))
        return;
    answering->needs_breakpoints = true;
    RECORDING_LOCKED(answering->recording);
    recording_note(answering->recording, NOTE_REMARK,
                   "libraries that are loaded later get breakpoints, and the loader has one, "
                   "because %s",
                   error->message);
}

static bool has_other_threads(const Installer *installer)
{
    g_autofree char *status = installer->question->reason == QUESTION_AT_START
                                  ? procfs_read("%d/status", installer->pid)
                                  : NULL;
    return procfs_field(status, "Threads") > 1;
}

bool probes_answer(Installer *installer, Choice *choice, ModulePlans *plans)
{
    const ProbeQuestion *question = installer->question;
    Answering answering = {installer, choice, plans, installer->tasks->recording,
                           .has_other_threads = has_other_threads(installer)};
    /* A program that is starting was read a moment ago, as it joined. */
    g_autoptr(GArray) mapped =
        installer_mapped_modules(installer, question->reason != QUESTION_AT_START);
    g_autoptr(GArray) modules = choice_list_modules(mapped, question->modules, question->count);
    g_autoptr(GPtrArray) chosen = choice_find(choice, modules, true);
    const ListedModule *loader = NULL;
    for (guint i = 0; i < modules->len; i++) {
        const ListedModule *listed = &g_array_index(modules, ListedModule, i);
        const GArray *functions = chosen->pdata[i];
        g_autoptr(GError) error = NULL;
        if (module_kind(listed->module->module) == MODULE_LOADER)
            loader = listed;
        if (functions->len && !listed->is_new)
            look_for_late_matches(&answering, listed, functions);
        else if (functions->len && !put_probes(&answering, listed, functions, &error))
            note_module_failed(&answering, listed, functions, error->message);
    }
    if (loader && question->loader_hook)
        hook_loader(&answering, loader);
    return answering.needs_breakpoints;
}
