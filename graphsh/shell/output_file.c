#include "graphsh/shell/output_file.h"

#include "common/fail.h"
#include "graphsh/model/progress.h"
#include "graphsh/shell/console.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_LINKS = 40 };

struct OutputFile {
    char *path;
    char *target, *draft; /* NULL if it is written to directly */
    bool is_unnamed;      /* until it is whole, so that not even SIGKILL leaves the draft */
    FILE *stream;
    OutputFile *next;
};

static OutputFile *_Atomic open_files;
static GArray *inputs; /* of struct stat */

void output_file_discard_all(void)
{
    for (const OutputFile *file = open_files; file; file = file->next)
        if (file->draft)
            unlink(file->draft);
}

static void discard_and_end(int signal_number)
{
    output_file_discard_all();
    (void)raise(signal_number);
}

static void catch_fatal_signals(void)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, SIGXFSZ};
    struct sigaction action = {.sa_handler = discard_and_end, .sa_flags = (int)SA_RESETHAND}, old;
    for (size_t i = 0; i < G_N_ELEMENTS(signals); i++)
        if (sigaction(signals[i], NULL, &old) == 0 && old.sa_handler == SIG_DFL)
            sigaction(signals[i], &action, NULL);
}

/* Unlike realpath(), it also follows a link to a file that is yet to be made. */
static char *follow_links(const char *path)
{
    char *target = g_strdup(path);
    for (int i = 0; i < MAX_LINKS; i++) {
        g_autofree char *link = g_file_read_link(target, NULL);
        if (!link)
            break;
        g_autofree char *folder = g_path_get_dirname(target);
        g_free(target);
        target = g_path_is_absolute(link) ? g_strdup(link) : g_build_filename(folder, link, NULL);
    }
    return target;
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool is_open_as(int descriptor, const struct stat *file)
{
    struct stat status;
    return fstat(descriptor, &status) == 0 && is_same_file(&status, file);
}

void output_file_protect(const char *path)
{
    struct stat status;
    if (!inputs)
        inputs = g_array_new(false, false, sizeof status);
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode))
        g_array_append_val(inputs, status);
}

static bool is_input(const char *path)
{
    struct stat status;
    if (!inputs || stat(path, &status) != 0)
        return false;
    for (guint i = 0; i < inputs->len; i++)
        if (is_same_file(&g_array_index(inputs, struct stat, i), &status))
            return true;
    return false;
}

static int open_draft(OutputFile *file, const struct stat *old)
{
    file->target = follow_links(file->path);
    if (old && access(file->target, W_OK) != 0)
        return -1;
    g_autofree char *folder = g_path_get_dirname(file->target);
    g_autofree char *unique = g_uuid_string_random();
    file->draft = g_strconcat(folder, "/.graphsh-", unique, NULL);
    catch_fatal_signals();
    mode_t mode = old ? 0600 : 0666;
    int descriptor = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
    file->is_unnamed = descriptor >= 0;
    /* NFS and FAT have no unnamed files. */
    if (descriptor < 0)
        descriptor = open(file->draft, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
    /* Where the group cannot be kept, its permissions must not pass to another. */
    if (descriptor >= 0 && old)
        fchmod(descriptor,
               old->st_mode & (fchown(descriptor, (uid_t)-1, old->st_gid) == 0 ? 0777 : 0707));
    return descriptor;
}

static bool finish_draft(const OutputFile *file)
{
    g_autofree char *unnamed = g_strdup_printf("/proc/self/fd/%d", fileno(file->stream));
    return fdatasync(fileno(file->stream)) == 0 &&
           (!file->is_unnamed ||
            linkat(AT_FDCWD, unnamed, AT_FDCWD, file->draft, AT_SYMLINK_FOLLOW) == 0);
}

static bool names_stdout(const char *path)
{
    return strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
}

static int open_descriptor(OutputFile *file)
{
    (void)fflush(stdout);
    /* That may be redirected, or be a stand-in without a descriptor. */
    if (names_stdout(file->path))
        return fcntl(MAX(fileno(stdout), STDOUT_FILENO), F_DUPFD_CLOEXEC, 0);
    struct stat status;
    if (stat(file->path, &status) != 0)
        return errno == ENOENT && *file->path ? open_draft(file, NULL) : -1;
    /* Opened anew, a redirected stream would have a second offset, and overwrite itself. */
    for (int standard = STDOUT_FILENO; standard <= STDERR_FILENO; standard++)
        if (is_open_as(standard, &status))
            return fcntl(standard, F_DUPFD_CLOEXEC, 0);
    if (!S_ISREG(status.st_mode) || g_str_has_prefix(file->path, "/dev/fd/") ||
        g_str_has_prefix(file->path, "/proc/self/fd/"))
        return open(file->path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY);
    return open_draft(file, &status);
}

static bool cannot_write(const OutputFile *file, GError **error)
{
    if (progress_interrupted())
        return fail(error, "interrupted; %s was not written", file->path);
    return fail(error, "cannot write %s: %s", file->path, g_strerror(errno));
}

OutputFile *output_file_open(const char *path, GError **error)
{
    if (strcmp(path, "-") != 0 && is_input(path)) {
        fail(error, "%s is an input of this session, so it is left alone", path);
        return NULL;
    }
    g_autoptr(OutputFile) file = g_new0(OutputFile, 1);
    file->path = g_strdup(path);
    file->next = open_files;
    open_files = file;
    int descriptor = open_descriptor(file);
    if (descriptor >= 0 && isatty(descriptor))
        console_make_way();
    file->stream = descriptor < 0 ? NULL : fdopen(descriptor, "w");
    if (file->stream)
        return g_steal_pointer(&file);
    cannot_write(file, error);
    return NULL;
}

OutputFile *output_file_extend(const char *path, GError **error)
{
    g_autoptr(OutputFile) file = output_file_open(path, error);
    if (file && file->draft && g_file_test(path, G_FILE_TEST_EXISTS)) {
        g_autoptr(GMappedFile) old = g_mapped_file_new(path, false, error);
        if (!old)
            return NULL;
        (void)fwrite(g_mapped_file_get_contents(old) ?: "", 1, g_mapped_file_get_length(old),
                     file->stream);
    }
    return g_steal_pointer(&file);
}

FILE *output_file_stream(const OutputFile *file)
{
    return file->stream;
}

bool output_file_commit(OutputFile *file, GError **error)
{
    if (progress_interrupted() || fflush(file->stream) != 0 || ferror(file->stream) ||
        (file->draft && !finish_draft(file)) || fclose(g_steal_pointer(&file->stream)) != 0 ||
        (file->draft && rename(file->draft, file->target) != 0))
        return cannot_write(file, error);
    g_clear_pointer(&file->draft, g_free);
    return true;
}

void output_file_free(OutputFile *file)
{
    if (file->stream)
        (void)fclose(file->stream);
    if (file->draft)
        unlink(file->draft);
    if (open_files == file)
        open_files = file->next;
    for (OutputFile *other = open_files; other; other = other->next)
        if (other->next == file)
            other->next = file->next;
    g_free(file->path);
    g_free(file->target);
    g_free(file->draft);
    g_free(file);
}

bool output_file_write(const char *path, const char *text, GError **error)
{
    g_autoptr(OutputFile) file = output_file_open(path, error);
    if (!file)
        return false;
    (void)fputs(text, file->stream);
    return output_file_commit(file, error);
}
