#include "preload/loader.h"

#include "preload/kernel.h"
#include "preload/text.h"

#include <elf.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/securebits.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

static bool only_lists(char *const *environment)
{
    for (; environment && *environment; environment++) {
        const char *debug = text_after(*environment, "LD_DEBUG=");
        if (text_after(*environment, "LD_TRACE_LOADED_OBJECTS=") ||
            (debug && (text_contains(debug, "unused") || text_contains(debug, "help"))))
            return true;
    }
    return false;
}

/* Whether faccessat counts on capabilities that an exec would take away. */
static bool loses_file_capabilities(void)
{
    const long bits = KERNEL(prctl, PR_GET_SECUREBITS);
    if (KERNEL(getuid, 0) != 0)
        return bits > 0 && (bits & SECBIT_NO_SETUID_FIXUP);
    return (bits > 0 && (bits & SECBIT_NOROOT)) ||
           (KERNEL(prctl, PR_CAPBSET_READ, CAP_DAC_OVERRIDE) == 0 &&
            KERNEL(prctl, PR_CAPBSET_READ, CAP_DAC_READ_SEARCH) == 0);
}

/* `right` is one of the bits for others. */
static bool mode_grants(const char *path, mode_t right)
{
    struct stat status = {0};
    KERNEL(newfstatat, AT_FDCWD, path, &status);
    const int shift = status.st_uid == KERNEL(getuid, 0)   ? 6
                      : status.st_gid == KERNEL(getgid, 0) ? 3
                                                           : 0;
    return status.st_mode >> shift & right;
}

/* Not inlined, so that its buffer takes no stack in an ordinary launch. */
__attribute__((noinline)) static bool modes_allow_reading(const char *path)
{
    char folder[PAGE_BYTES];
    for (size_t i = 0; path[i] && i + 1 < sizeof folder; i++) {
        folder[i] = path[i];
        folder[i + 1] = '\0';
        if (path[i] == '/' && !mode_grants(folder, S_IXOTH))
            return false;
    }
    return mode_grants(path, S_IROTH);
}

/* Takes the loader's own steps, since faccessat asks neither Landlock nor the mount's flags. */
static bool can_map(const char *path)
{
    const long fd = KERNEL(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    char magic[SELFMAG + 1] = "";
    KERNEL(pread64, fd, magic, SELFMAG);
    const long code = KERNEL(mmap, 0, PAGE_BYTES, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd);
    if (code >= 0)
        KERNEL(munmap, code, PAGE_BYTES);
    KERNEL(close, fd);
    return code >= 0 && text_equal(magic, ELFMAG);
}

/* As after setexeccon or aa_change_onexec. What the new label allows cannot be tried from here. */
static bool changes_security_label(void)
{
    const long fd = KERNEL(openat, AT_FDCWD, "/proc/thread-self/attr/exec", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    char first = '\0';
    KERNEL(pread64, fd, &first, 1);
    KERNEL(close, fd);
    return first != '\0';
}

Verdict loader_verdict(char *const *environment, const char *shim_path)
{
    if (only_lists(environment))
        return VERDICT_ONLY_LISTED;
    /* faccessat tests as the real user, without the capabilities that most execs drop. */
    if (KERNEL(faccessat, AT_FDCWD, shim_path, R_OK) != 0 ||
        (loses_file_capabilities() && !modes_allow_reading(shim_path)))
        return VERDICT_SHIM_UNREACHABLE;
    if (!can_map(shim_path))
        return VERDICT_SHIM_FORBIDDEN;
    return changes_security_label() ? VERDICT_RELABELLED : VERDICT_ENTERS;
}

static bool takes_value(const char *option)
{
    static const char *const options[] = {
        "--argv0",         "--audit",        "--glibc-hwcaps-mask", "--glibc-hwcaps-prepend",
        "--inhibit-rpath", "--library-path", "--preload",
    };
    for (size_t i = 0; i < sizeof options / sizeof *options; i++)
        if (text_equal(option, options[i]))
            return true;
    return false;
}

const char *loader_program(char *const *arguments)
{
    if (!arguments || !arguments[0])
        return NULL;
    for (char *const *word = arguments + 1; *word; word++) {
        if (!text_after(*word, "--"))
            return *word;
        if (text_equal(*word, "--"))
            return word[1];
        /* Every other option lists, verifies, explains or is an error. */
        if (takes_value(*word) && word[1])
            word++;
        else if (!text_equal(*word, "--inhibit-cache"))
            break;
    }
    return NULL;
}

/* The kernel puts the script's name after the option, and the script's arguments after that. */
const char *loader_program_of_script(char *option, char *const *arguments)
{
    return loader_program(takes_value(option) ? arguments
                                              : (char *[]){"loader", option, "script", NULL});
}
