#include "preload/executable.h"

#include "preload/kernel.h"
#include "preload/loader.h"
#include "preload/text.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* The kernel's own limits. */
enum { MAX_INTERPRETERS = 5, FIRST_LINE_BYTES = 256 };

typedef union {
    Elf64_Ehdr elf;
    char text[FIRST_LINE_BYTES];
} FileHeader;

/* What the kernel runs for a file, at the end of any "#!" lines. */
typedef struct {
    bool is_loader, is_interpreter;
    char argument[FIRST_LINE_BYTES]; /* from the last of those lines */
} Runner;

static FileIdentity identity_of(int directory, const char *path)
{
    struct stat status = {0};
    KERNEL(newfstatat, directory, path, &status, AT_EMPTY_PATH);
    return (FileIdentity){status.st_dev, status.st_ino};
}

FileIdentity executable_loader(void)
{
    return identity_of(AT_FDCWD, LOADER_PATH);
}

static bool is_file(FileIdentity wanted, int directory, const char *path)
{
    const FileIdentity identity = identity_of(directory, path);
    return identity.device == wanted.device && identity.inode == wanted.inode;
}

/* The loader ignores LD_PRELOAD in a program that runs with more than its caller's rights. */
static bool gains_privilege(int fd)
{
    struct stat status = {0};
    KERNEL(fstat, fd, &status);
    const long user = status.st_mode & S_ISUID ? status.st_uid : KERNEL(geteuid, 0);
    const long group = status.st_mode & S_ISGID ? status.st_gid : KERNEL(getegid, 0);
    const long real_user = KERNEL(getuid, 0);
    return user != real_user || group != KERNEL(getgid, 0) ||
           (real_user != 0 && KERNEL(fgetxattr, fd, "security.capability") > 0);
}

static Verdict judge_elf(int folder, int fd, FileHeader *beginning, FileIdentity loader)
{
    const Elf64_Ehdr *header = &beginning->elf;
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != ELF_MACHINE)
        return VERDICT_FOREIGN;
    if (gains_privilege(fd))
        return VERDICT_PRIVILEGED;
    for (size_t i = 0; i < header->e_phnum; i++) {
        Elf64_Phdr segment = {0};
        KERNEL(pread64, fd, &segment, sizeof segment, header->e_phoff + i * sizeof segment);
        if (segment.p_type != PT_INTERP)
            continue;
        KERNEL(pread64, fd, beginning->text, sizeof beginning->text, segment.p_offset);
        beginning->text[sizeof beginning->text - 1] = '\0';
        return is_file(loader, folder, beginning->text) ? VERDICT_ENTERS : VERDICT_FOREIGN;
    }
    return is_file(loader, fd, "") ? VERDICT_ENTERS : VERDICT_STATIC;
}

static bool is_blank(char byte)
{
    return byte == ' ' || byte == '\t';
}

/* The kernel makes one argument of the rest of the line. */
static void copy_argument(char *argument, const char *rest)
{
    while (is_blank(*rest))
        rest++;
    size_t length = 0;
    while (rest[length] && rest[length] != '\n')
        length++;
    while (length > 0 && is_blank(rest[length - 1]))
        length--;
    *bytes_copy(argument, rest, length) = '\0';
}

static const char *interpreter_of(FileHeader *beginning, Runner *runner)
{
    runner->is_interpreter = true;
    beginning->text[sizeof beginning->text - 1] = '\0';
    /* execvp gives the shell a file that the kernel will not run. */
    if (!text_after(beginning->text, "#!"))
        return "/bin/sh";
    char *start = beginning->text + 2;
    while (is_blank(*start))
        start++;
    char *end = start;
    while (*end && !is_blank(*end) && *end != '\n')
        end++;
    copy_argument(runner->argument, end);
    *end = '\0';
    return start;
}

static Verdict judge_file(int folder, int directory, const char *path, FileIdentity loader,
                          Runner *runner)
{
    FileHeader beginning;
    directory = directory == AT_FDCWD ? folder : directory;
    for (int depth = 0; depth < MAX_INTERPRETERS; depth++, directory = folder) {
        /* Opening a device or a FIFO could have an effect. */
        struct stat status = {0};
        KERNEL(newfstatat, directory, path, &status, AT_EMPTY_PATH);
        if (!S_ISREG(status.st_mode))
            return VERDICT_MISSING;
        runner->is_loader = status.st_dev == loader.device && status.st_ino == loader.inode;
        const bool opens = *path != '\0';
        const int fd =
            opens ? (int)KERNEL(openat, directory, path, O_RDONLY | O_CLOEXEC) : directory;
        const long size = KERNEL(pread64, fd, &beginning, sizeof beginning, 0);
        if (size >= 0 && size < FIRST_LINE_BYTES)
            beginning.text[size] = '\0';
        const bool is_elf =
            size >= (long)sizeof beginning.elf && text_after(beginning.text, ELFMAG);
        const Verdict verdict =
            is_elf ? judge_elf(folder, fd, &beginning, loader) : VERDICT_UNREADABLE;
        if (opens && fd >= 0)
            KERNEL(close, fd);
        if (is_elf || size < 0)
            return verdict;
        path = interpreter_of(&beginning, runner);
    }
    return VERDICT_MISSING;
}

Verdict executable_verdict(int folder, int directory, const char *path, char *const *arguments,
                           FileIdentity loader)
{
    Runner runner = {0};
    const Verdict verdict = judge_file(folder, directory, path, loader, &runner);
    if (verdict != VERDICT_ENTERS || !runner.is_loader)
        return verdict;
    const char *program = runner.is_interpreter
                              ? loader_program_of_script(runner.argument, arguments)
                              : loader_program(arguments);
    if (!program)
        return VERDICT_ONLY_LISTED;
    /* The loader executes a static program with the environment as it is. It looks for a bare
     * name among the libraries. */
    return text_contains(program, "/") &&
                   judge_file(folder, AT_FDCWD, program, loader, &runner) == VERDICT_STATIC
               ? VERDICT_STATIC
               : VERDICT_ENTERS;
}

bool executable_search(int folder, const char *name, const char *search_path, char *found)
{
    const size_t name_length = text_length(name);
    if (text_contains(name, "/"))
        search_path = "";
    for (const char *start = search_path ? search_path : "/bin:/usr/bin";;) {
        size_t length = 0;
        while (start[length] && start[length] != ':')
            length++;
        if (length + name_length + 2 <= PAGE_BYTES) {
            text_append(text_append(bytes_copy(found, start, length), length ? "/" : ""), name);
            struct stat status = {0};
            KERNEL(newfstatat, folder, found, &status);
            if (S_ISREG(status.st_mode) && KERNEL(faccessat, folder, found, X_OK) == 0)
                return true;
        }
        if (!start[length])
            return false;
        start += length + 1;
    }
}
