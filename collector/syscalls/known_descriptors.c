#include "collector/syscalls/known_descriptors.h"

#include "collector/capture/endpoints.h"
#include "collector/os/procfs.h"

#include <netinet/in.h>

typedef struct {
    DescriptorNote note;
    bool is_written, has_given_up;
    char path[]; /* empty if the record did not tell */
} KnownDescriptor;

static KnownDescriptor *find_descriptor(const ObservedProcess *process, int fd)
{
    return g_hash_table_lookup(process->descriptors, GINT_TO_POINTER(fd));
}

static DescriptorKind kind_of(const DescriptorRecord *record)
{
    if (S_ISSOCK(record->mode))
        return record->type == SOCK_STREAM ? FD_STREAM : FD_DATAGRAM;
    if (*record->name)
        return g_str_equal(record->name, "[eventfd]")     ? FD_EVENTFD
               : g_str_equal(record->name, "[eventpoll]") ? FD_EPOLL
                                                          : FD_OTHER;
    return S_ISFIFO(record->mode) ? FD_PIPE : S_ISCHR(record->mode) ? FD_OTHER : FD_FILE;
}

static SocketAddress address_of(const KernelAddress *given, uint32_t family)
{
    SocketAddress address = {.size = sizeof(sa_family_t)};
    struct sockaddr_in *four = (void *)&address.any;
    struct sockaddr_in6 *six = (void *)&address.any;
    if (family == AF_INET) {
        address.size = sizeof *four;
        four->sin_port = given->port;
        memcpy(&four->sin_addr, given->bytes, sizeof four->sin_addr);
    } else if (family == AF_INET6) {
        address.size = sizeof *six;
        six->sin6_port = given->port;
        memcpy(&six->sin6_addr, given->bytes, sizeof six->sin6_addr);
    } else if (given->path_bytes) {
        address.size = MIN(given->path_bytes, sizeof address.largest);
        memcpy(&address.largest, given->bytes, address.size);
    }
    address.any.sa_family = (sa_family_t)family;
    return address;
}

static DescriptorNote note_of(const DescriptorRecord *record)
{
    DescriptorNote note = {.inode = record->inode,
                           .peer_inode = record->peer_inode,
                           .network = record->network,
                           .kind = kind_of(record),
                           .peer_pid = (int32_t)record->peer_pid};
    if (note.kind == FD_EVENTFD)
        note.inode = 1 + (uint64_t)record->eventfd_id;
    if (S_ISSOCK(record->mode))
        note.local = address_of(&record->local, record->family);
    if (record->remote.port || record->remote.path_bytes)
        note.remote = address_of(&record->remote, record->family);
    return note;
}

/* As /proc would have it. By now the file may be closed, or its process gone. */
static char *path_of(const DescriptorRecord *record)
{
    if (*record->name)
        return g_strconcat("anon_inode:", record->name, NULL);
    if (!record->names_bytes)
        return S_ISFIFO(record->mode) ? g_strdup_printf("pipe:[%lu]", record->inode) : g_strdup("");
    GString *path = g_string_new(record->is_deleted ? " (deleted)" : "");
    for (uint32_t at = 0; at < record->names_bytes; at += (uint32_t)strlen(record->names + at) + 1)
        g_string_prepend_c(g_string_prepend(path, record->names + at), '/');
    return g_string_free(path, false);
}

/* NULL if the number means another file by now. */
static char *find_path(pid_t tid, int fd, const DescriptorNote *note)
{
    g_autofree char *link = g_strdup_printf("/proc/%d/fd/%d", tid, fd);
    g_autofree char *path = g_file_read_link(link, NULL);
    struct stat status;
    return stat(link, &status) == 0 && status.st_ino == note->inode ? g_steal_pointer(&path) : NULL;
}

static void write_descriptor(ObservedThread *thread, int fd, KnownDescriptor *known,
                             uint64_t time_ns)
{
    const Tracee *tracee = thread->process->tracee;
    g_autofree char *path = *known->path                  ? g_strdup(known->path)
                            : known->note.kind <= FD_PIPE ? find_path(thread->tid, fd, &known->note)
                                                          : NULL;
    endpoints_add_described(tracee->recording, tracee->id, &known->note, path, time_ns);
    known->is_written = true;
}

void known_descriptors_describe(ObservedThread *thread, const DescriptorRecord *record,
                                uint64_t time_ns)
{
    static uint32_t last_serial;
    const KnownDescriptor *former = find_descriptor(thread->process, record->fd);
    if (!record->inode) {
        known_descriptors_forget(thread->process, record->fd);
        return;
    }
    g_autofree char *path = path_of(record);
    KnownDescriptor *known = g_malloc0(sizeof *known + strlen(path) + 1);
    memcpy(known->path, path, strlen(path));
    known->note = note_of(record);
    const bool is_same = former && !record->is_new && former->note.inode == known->note.inode &&
                         former->note.kind == known->note.kind;
    known->note.handle =
        is_same ? former->note.handle : (uint64_t)++last_serial << 32 | (uint32_t)record->fd;
    g_hash_table_insert(thread->process->descriptors, GINT_TO_POINTER(record->fd), known);
    if (known->note.kind >= FD_STREAM)
        write_descriptor(thread, record->fd, known, time_ns);
}

uint64_t known_descriptors_handle(ObservedThread *thread, int fd, uint64_t time_ns)
{
    KnownDescriptor *known = find_descriptor(thread->process, fd);
    if (known && !known->is_written)
        write_descriptor(thread, fd, known, time_ns);
    return known ? known->note.handle : (uint32_t)fd;
}

void known_descriptors_forget(ObservedProcess *process, int fd)
{
    g_hash_table_remove(process->descriptors, GINT_TO_POINTER(fd));
}

void known_descriptors_give_up(ObservedProcess *process, int fd)
{
    KnownDescriptor *known = find_descriptor(process, fd);
    if (!known || known->has_given_up)
        return;
    known->has_given_up = true;
    kernel_watch_stop_copying(process->all->watch, (DescriptorKey){(uint32_t)process->pid, fd},
                              known->note.inode);
}
