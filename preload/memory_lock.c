/* mlockall, which would charge the shim's memory to the program's RLIMIT_MEMLOCK. */
#include "preload/kernel.h"
#include "preload/own_memory.h"
#include "preload/record.h"
#include "preload/ring_map.h"
#include "preload/text.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

typedef struct {
    long fd, size, used;
    char bytes[256];
} MapsReader;

/* 0 at the end of the file. */
static char next_letter(MapsReader *reader)
{
    if (reader->used >= reader->size) {
        reader->size = KERNEL(read, reader->fd, reader->bytes, sizeof reader->bytes);
        reader->used = 0;
    }
    if (reader->size <= 0)
        return '\0';
    return reader->bytes[reader->used++];
}

static uintptr_t read_address(MapsReader *reader)
{
    uintptr_t address = 0;
    for (char digit; (digit = next_letter(reader)) >= '0';)
        address = address << 4 | (uint8_t)(digit <= '9' ? digit - '0' : digit - 'a' + 10);
    return address;
}

/* Reads to the end of the line. */
static bool names_shared_memory(MapsReader *reader)
{
    static const char name[] = "/memfd:heddle ";
    size_t matched = 0;
    for (char letter; (letter = next_letter(reader)) && letter != '\n';)
        if (name[matched])
            matched = letter == name[matched] ? matched + 1 : 0;
    return !name[matched];
}

/* The next mapping that is the program's. The kernel's vsyscall page is nobody's. */
static bool next_mapping(MapsReader *reader, PageRange *mapping)
{
    const PageRange own = own_memory_image();
    while ((mapping->start = read_address(reader))) {
        mapping->end = read_address(reader);
        if (mapping->start >= own.start && mapping->start < own.end)
            mapping->start = own.end;
        if (!names_shared_memory(reader) && mapping->start < mapping->end &&
            mapping->start <= INTPTR_MAX)
            return true;
    }
    return false;
}

static bool program_fits_limit(MapsReader *reader)
{
    struct rlimit limit = {0};
    KERNEL(prlimit64, 0, RLIMIT_MEMLOCK, NULL, &limit);
    size_t bytes = 0;
    for (PageRange mapping; next_mapping(reader, &mapping);)
        bytes += mapping.end - mapping.start;
    return bytes && bytes <= limit.rlim_cur;
}

/* MCL_CURRENT is refused if all mappings together exceed the limit. If the program's own do not,
 * this locks them one by one. Like the kernel, it passes over those that cannot be locked. */
static bool lock_program_alone(int flags)
{
    MapsReader reader = {.fd = KERNEL(openat, AT_FDCWD, "/proc/thread-self/maps", O_CLOEXEC)};
    if (reader.fd < 0)
        return false;
    const bool fits = program_fits_limit(&reader) && KERNEL(lseek, reader.fd, 0, SEEK_SET) == 0 &&
                      (!(flags & MCL_FUTURE) || KERNEL(mlockall, flags & ~MCL_CURRENT) == 0);
    for (PageRange mapping; fits && next_mapping(&reader, &mapping);) {
        const size_t bytes = mapping.end - mapping.start;
        if (flags & MCL_ONFAULT)
            KERNEL(mlock2, mapping.start, bytes, MLOCK_ONFAULT);
        else
            KERNEL(mlock, mapping.start, bytes);
    }
    KERNEL(close, reader.fd);
    return fits;
}

long memory_lock_all(const Call *call, int flags)
{
    const int former_errno = errno;
    const long returned = call_real(call);
    if (!(flags & MCL_CURRENT) || !shim.region)
        return returned;
    if ((int)returned != 0) {
        if (errno != ENOMEM || !lock_program_alone(flags))
            return returned;
        errno = former_errno;
        return 0;
    }
    own_memory_unlock_image();
    KERNEL(munlock, shim.region, sizeof(Region));
    ring_map_unlock_all();
    return returned;
}

long record_lock_memory(Call *call)
{
    return memory_lock_all(call, (int)call->arguments[0]);
}
