#include "collector/symbols/downloads.h"

#include "trace/disk_space.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { GLANCE_MS = 50, SETTINGS_BYTES = 64 };

struct Downloads {
    gint64 deadline_us;
    GHashTable *paths; /* by build id; NULL for one that was not to be had */
    unsigned count;
    const char *failure;
};

typedef struct {
    int error;
    char path[PIPE_BUF - sizeof(int)];
} Download;

bool downloads_are_wanted(void)
{
    const char *urls = g_getenv(DEBUGINFOD_URLS_ENV_VAR);
    return urls && urls[strspn(urls, " ")];
}

Downloads *downloads_new(unsigned patience_s)
{
    Downloads *downloads = g_new0(Downloads, 1);
    downloads->deadline_us =
        patience_s ? g_get_monotonic_time() + (gint64)patience_s * G_USEC_PER_SEC : G_MAXINT64;
    downloads->paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return downloads;
}

void downloads_free(Downloads *downloads)
{
    g_hash_table_unref(downloads->paths);
    g_free(downloads);
}

/* The library is not linked, as it brings thirty more that every start of heddle would load. */
static Download ask(const char *build_id)
{
    void *library = dlopen(DEBUGINFOD_SONAME, RTLD_LAZY);
    if (!library)
        return (Download){.error = ELIBACC};
    typeof(debuginfod_begin) *begin = dlsym(library, "debuginfod_begin");
    typeof(debuginfod_find_debuginfo) *find = dlsym(library, "debuginfod_find_debuginfo");
    debuginfod_client *client = begin();
    char *path = NULL;
    const int fd = client ? find(client, (const unsigned char *)build_id, 0, &path) : -ENOMEM;
    Download answer = {.error = fd < 0 ? -fd : 0};
    g_strlcpy(answer.path, path ? path : "", sizeof answer.path);
    return answer;
}

/* As debuginfod_find_debuginfo(3) describes it. */
static char *cache_folder(void)
{
    if (g_getenv(DEBUGINFOD_CACHE_PATH_ENV_VAR))
        return g_strdup(g_getenv(DEBUGINFOD_CACHE_PATH_ENV_VAR));
    g_autofree char *former = g_build_filename(g_get_home_dir(), ".debuginfod_client_cache", NULL);
    return g_file_test(former, G_FILE_TEST_EXISTS)
               ? g_steal_pointer(&former)
               : g_build_filename(g_get_user_cache_dir(), "debuginfod_client", NULL);
}

static uint64_t room_in_cache(void)
{
    g_autofree char *given = cache_folder();
    g_autofree char *folder = g_canonicalize_filename(given, NULL);
    /* The library makes the folders that are missing. */
    int fd;
    while ((fd = open(folder, O_PATH | O_CLOEXEC)) < 0 && *folder)
        *strrchr(folder, '/') = '\0';
    if (fd < 0)
        fd = open("/", O_PATH | O_CLOEXEC);
    const uint64_t room = disk_space_room(disk_space_of(fd));
    close(fd);
    return room;
}

/* The library removes a file that it could not write to its end. Call it in a child. */
static Download ask_within_room(const char *build_id)
{
    sigset_t too_large;
    sigemptyset(&too_large);
    sigaddset(&too_large, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &too_large, NULL);
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    const uint64_t room = room_in_cache();
    /* The cache's own settings are files too. */
    limit.rlim_cur = MIN(limit.rlim_cur, MAX(room, SETTINGS_BYTES));
    setrlimit(RLIMIT_FSIZE, &limit);
    const Download answer = ask(build_id);
    return answer.error && sigtimedwait(&too_large, NULL, &(struct timespec){0}) == SIGXFSZ
               ? (Download){.error = ENOSPC}
               : answer;
}

static bool is_interrupted(void)
{
    sigset_t pending;
    sigpending(&pending);
    return sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM) ||
           sigismember(&pending, SIGHUP);
}

static Download await(int fd, gint64 deadline_us)
{
    while (poll(&(struct pollfd){fd, POLLIN, 0}, 1, GLANCE_MS) <= 0) {
        if (is_interrupted())
            return (Download){.error = ECANCELED};
        if (g_get_monotonic_time() > deadline_us)
            return (Download){.error = ETIMEDOUT};
    }
    Download answer;
    return read(fd, &answer, sizeof answer) == sizeof answer ? answer : (Download){.error = EIO};
}

/* This uses a child that can be killed: the library cannot be stopped while it looks up a host, and
 * it caches a cancelled download as a missing file. */
static Download ask_in_child(const char *build_id, gint64 deadline_us)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return (Download){.error = errno};
    const pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        const Download answer = ask_within_room(build_id);
        _exit(write(ends[1], &answer, sizeof answer) != sizeof answer);
    }
    close(ends[1]);
    const Download answer = await(ends[0], deadline_us);
    close(ends[0]);
    if (child > 0) {
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
    }
    return answer;
}

const char *downloads_get(Downloads *downloads, const char *build_id)
{
    /* It comes from a trace, and becomes part of a URL and of a path. */
    if (build_id[strspn(build_id, "0123456789abcdef")])
        return NULL;
    if (downloads->failure || g_hash_table_contains(downloads->paths, build_id))
        return g_hash_table_lookup(downloads->paths, build_id);
    const Download answer = ask_in_child(build_id, downloads->deadline_us);
    char *path = answer.error ? NULL : g_strdup(answer.path);
    g_hash_table_insert(downloads->paths, g_strdup(build_id), path);
    downloads->count += path != NULL;
    if (answer.error == ELIBACC)
        downloads->failure = DEBUGINFOD_SONAME " is not installed";
    else if (answer.error == ENOSPC)
        downloads->failure = "the disk of its cache is nearly full";
    else if (answer.error && answer.error != ENOENT && answer.error != EFBIG)
        downloads->failure = g_strerror(answer.error);
    return path;
}

unsigned downloads_count(const Downloads *downloads)
{
    return downloads->count;
}

const char *downloads_failure(const Downloads *downloads)
{
    return downloads->failure;
}
