#include "collector/capture/launches.h"

/* Long enough for the loader to map and relocate a large program on a busy machine. */
#define TIMEOUT_NS (10 * NS_PER_S)

typedef struct {
    uint64_t birth, time_ns;
    ProcessId by;
    Verdict verdict;
    char program[];
} PendingLaunch;

struct Launches {
    Recording *recording;
    GHashTable *pending;
};

static const char *verdict_reason(Verdict verdict)
{
    static const char *const reasons[VERDICT_COUNT] = {
        [VERDICT_ENTERS] = "it did not reach the collector",
        [VERDICT_MISSING] = "its file could not be found in advance",
        [VERDICT_UNREADABLE] = "its file cannot be read",
        [VERDICT_STATIC] = ("it is statically linked; record it directly, or with --at, which "
                            "follows launches by breakpoints"),
        [VERDICT_FOREIGN] = ("it does not use this system's 64-bit loader; as root, --syscalls "
                             "watches one that uses musl's"),
        [VERDICT_PRIVILEGED] = "it is set-user-ID, set-group-ID or has capabilities",
        [VERDICT_SHIM_UNREACHABLE] = "its user, or its root folder, has no access to libheddle.so",
        [VERDICT_SANDBOXED] = "a seccomp filter forbids system calls that libheddle.so needs",
        [VERDICT_OTHER_COLLECTOR] = ("it was given its own " SOCKET_VARIABLE),
        [VERDICT_COLLECTOR_STALLED] = "Heddle was stopped or starved when it was launched",
        [VERDICT_TOO_LONG] = "its arguments leave no room for Heddle's variables",
        [VERDICT_ONLY_LISTED] = "the loader was asked only to list or verify, and ran no program",
        [VERDICT_SHIM_FORBIDDEN] = ("libheddle.so cannot be opened and mapped there, as under "
                                    "Landlock or on a noexec mount"),
        [VERDICT_RELABELLED] = "it was given another SELinux context or AppArmor profile",
    };
    return reasons[verdict];
}

void launches_note_untraced(Recording *recording, const char *program, Verdict verdict)
{
    recording_note(recording, verdict == VERDICT_ONLY_LISTED ? NOTE_REMARK : NOTE_UNTRACED,
                   "%s was not traced, because %s", program, verdict_reason(verdict));
}

Launches *launches_new(Recording *recording)
{
    Launches *launches = g_new(Launches, 1);
    *launches =
        (Launches){recording, g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL)};
    return launches;
}

void launches_free(Launches *launches)
{
    g_hash_table_unref(launches->pending);
    g_free(launches);
}

void launches_add(Launches *launches, uint64_t birth, ProcessId by, Verdict verdict,
                  const char *program)
{
    const size_t size = strlen(program) + 1;
    PendingLaunch *launch = g_malloc(sizeof *launch + size);
    *launch = (PendingLaunch){birth, clock_now_ns(&launches->recording->clock), by, verdict};
    memcpy(launch->program, program, size);
    g_hash_table_add(launches->pending, launch);
}

ProcessId launches_remove(Launches *launches, uint64_t birth)
{
    const PendingLaunch *launch = g_hash_table_lookup(launches->pending, &birth);
    const ProcessId by = launch ? launch->by : NO_ID;
    g_hash_table_remove(launches->pending, &birth);
    return by;
}

uint64_t launches_find_refused(const Launches *launches, const char *path)
{
    g_autofree char *name = g_path_get_basename(path);
    HASH_TABLE_FOR_EACH(launches->pending, key, value) {
        const PendingLaunch *launch = key;
        g_autofree char *launched = g_path_get_basename(launch->program);
        if (launch->verdict != VERDICT_ENTERS && g_str_equal(launched, name))
            return launch->birth;
    }
    return 0;
}

Verdict launches_verdict(const Launches *launches, uint64_t birth)
{
    return ((const PendingLaunch *)g_hash_table_lookup(launches->pending, &birth))->verdict;
}

bool launches_have_shimless(const Launches *launches, uint64_t since_ns)
{
    HASH_TABLE_FOR_EACH(launches->pending, key, value) {
        const PendingLaunch *launch = key;
        if (launch->time_ns >= since_ns &&
            (launch->verdict == VERDICT_STATIC || launch->verdict == VERDICT_FOREIGN))
            return true;
    }
    return false;
}

bool launches_settle(Launches *launches, uint64_t now_ns)
{
    bool expected = false;
    HASH_TABLE_FOR_EACH(launches->pending, key, value) {
        const PendingLaunch *launch = key;
        if (now_ns < launch->time_ns + TIMEOUT_NS) {
            expected |= launch->verdict == VERDICT_ENTERS;
            continue;
        }
        launches_note_untraced(launches->recording,
                               *launch->program ? launch->program
                                                : "a program run by its descriptor",
                               launch->verdict);
        g_hash_table_iter_remove(iterator);
    }
    return expected;
}

void launches_restate(Launches *launches)
{
    HASH_TABLE_FOR_EACH(launches->pending, key, value) {
        PendingLaunch *launch = key;
        launch->by = NO_ID;
        launch->time_ns = 0;
    }
}
