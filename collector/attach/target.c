#include "collector/attach/target.h"

#include "collector/os/cgroups.h"
#include "collector/os/listeners.h"
#include "collector/os/procfs.h"
#include "collector/os/say.h"
#include "common/arrays.h"
#include "common/fail.h"
#include "common/files.h"
#include "common/order.h"

#include <unistd.h>

#define KEY(pid) GINT_TO_POINTER(pid)

/* Each is a set of pids. */
struct Target {
    GHashTable *given;
    GHashTable *roots; /* those, and the ones that were looked up */
    GHashTable *taken;
};

static pid_t parent_of(pid_t pid)
{
    const pid_t parent = procfs_parent(pid);
    return MAX(parent, 0);
}

/* This heddle, its helpers, or another heddle. */
static bool is_heddle(pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/exe", pid);
    struct stat ours, theirs;
    return stat("/proc/self/exe", &ours) == 0 && stat(path, &theirs) == 0 &&
           file_is_same(&ours, &theirs);
}

/* A group may hold the shell that Heddle was started from, and its terminal or sshd. */
static bool add_group(Target *target, const char *name,
                      bool (*find)(const char *, GArray *, GError **), GError **error)
{
    g_autoptr(GArray) members = ARRAY_OF(pid_t);
    if (!find(name, members, error))
        return false;
    g_autoptr(GHashTable) ancestors = g_hash_table_new(NULL, NULL);
    for (pid_t pid = getppid(); pid > 0 && g_hash_table_add(ancestors, KEY(pid));)
        pid = parent_of(pid);
    bool has_other = false;
    FOR_EACH(pid_t, pid, members) {
        if (g_hash_table_contains(ancestors, KEY(*pid))) {
            say("pid %d of %s is left out, as heddle runs beneath it", *pid, name);
        } else if (!is_heddle(*pid)) {
            g_hash_table_add(target->roots, KEY(*pid));
            has_other = true;
        }
    }
    return has_other || fail(error, "%s has no process but heddle and its ancestors", name);
}

static bool add_port(Target *target, uint16_t port, GError **error)
{
    g_autoptr(GArray) holders = ARRAY_OF(pid_t);
    if (!listeners_find(port, holders, error))
        return false;
    FOR_EACH(pid_t, pid, holders)
        g_hash_table_add(target->roots, KEY(*pid));
    return true;
}

Target *target_new(const TargetOptions *options, GError **error)
{
    g_autoptr(Target) target = g_new(Target, 1);
    *target = (Target){g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL),
                       g_hash_table_new(NULL, NULL)};
    FOR_EACH(pid_t, pid, options->pids) {
        g_hash_table_add(target->given, KEY(*pid));
        g_hash_table_add(target->roots, KEY(*pid));
    }
    FOR_EACH(uint16_t, port, options->ports)
        if (!add_port(target, *port, error))
            return NULL;
    for (GStrv unit = options->units; unit && *unit; unit++)
        if (!add_group(target, *unit, cgroups_find_unit, error))
            return NULL;
    for (GStrv group = options->cgroups; group && *group; group++)
        if (!add_group(target, *group, cgroups_find_members, error))
            return NULL;
    return g_steal_pointer(&target);
}

void target_free(Target *target)
{
    g_hash_table_unref(target->given);
    g_hash_table_unref(target->roots);
    g_hash_table_unref(target->taken);
    g_free(target);
}

bool target_was_given(const Target *target, pid_t pid)
{
    return g_hash_table_contains(target->given, KEY(pid));
}

typedef struct {
    pid_t pid;
    guint depth; /* below its topmost ancestor among the roots, which has 1; 0 if there is none */
} Member;

/* The bound ends a circle, which reused pids can make of parents that were read one by one. */
static guint find_depth(const Target *target, GHashTable *parents, pid_t pid)
{
    guint depth = 0;
    for (guint steps = 1; pid > 0 && steps <= g_hash_table_size(parents) + 1; steps++) {
        if (g_hash_table_contains(target->roots, KEY(pid)))
            depth = steps;
        pid = GPOINTER_TO_INT(g_hash_table_lookup(parents, KEY(pid)));
    }
    return depth;
}

static int compare_members(const void *one, const void *other)
{
    const Member *a = one, *b = other;
    return COMPARE(a->depth, b->depth) ?: COMPARE(a->pid, b->pid);
}

GArray *target_take_new(Target *target)
{
    g_autoptr(GArray) processes = procfs_processes();
    g_autoptr(GHashTable) parents = g_hash_table_new(NULL, NULL);
    FOR_EACH(pid_t, pid, processes)
        g_hash_table_insert(parents, KEY(*pid), KEY(parent_of(*pid)));
    /* A pid that was given and is no process is returned too, so that the user hears why. */
    g_autoptr(GList) given = g_hash_table_get_keys(target->given);
    for (const GList *link = given; link; link = link->next)
        if (!g_hash_table_contains(parents, link->data))
            g_array_append_vals(processes, &(pid_t){GPOINTER_TO_INT(link->data)}, 1);
    g_autoptr(GArray) members = ARRAY_OF(Member);
    FOR_EACH(pid_t, pid, processes) {
        const Member member = {*pid, find_depth(target, parents, *pid)};
        if (member.depth > 0 && (target_was_given(target, *pid) || !is_heddle(*pid)) &&
            g_hash_table_add(target->taken, KEY(*pid)))
            g_array_append_val(members, member);
    }
    g_array_sort(members, compare_members);
    GArray *pids = ARRAY_OF(pid_t);
    FOR_EACH(Member, member, members)
        g_array_append_val(pids, member->pid);
    return pids;
}
