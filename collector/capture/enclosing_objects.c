#include "collector/capture/enclosing_objects.h"

#include "collector/capture/address_space.h"
#include "collector/os/procfs.h"
#include "collector/symbols/method_names.h"
#include "common/arrays.h"

#include <inttypes.h>

enum {
    WORD = sizeof(uint64_t),
    BLOCK_ALIGNMENT = 2 * WORD,
    SEARCHED_PAGES = 2,
    MAX_BLOCK_BYTES = 1 << 20,
    MAX_TYPE_NAME = 512,
};

/* The low bits of the size that malloc keeps before each block. */
enum { PREVIOUS_IS_IN_USE = 1, IS_IN_OTHER_ARENA = 4 };

static bool is_in_module(const GArray *modules, uint64_t address)
{
    FOR_EACH(const Location, at, modules) {
        uint64_t start = 0, end = 0;
        module_extent(at->module->module, false, &start, &end);
        if (address - at->bias - start < end - start)
            return true;
    }
    return false;
}

/* 0 if it cannot be read. */
static uint64_t read_word(pid_t pid, uint64_t address)
{
    uint64_t word = 0;
    return procfs_read_memory(pid, address, &word, WORD) == WORD ? word : 0;
}

/* A table's first slot follows the offset of its part of the object, and a pointer to the type. */
static char *class_of_table(pid_t pid, const GArray *modules, uint64_t table)
{
    struct {
        uint64_t offset_to_top, type;
    } header;
    if (!is_in_module(modules, table) ||
        procfs_read_memory(pid, table - sizeof header, &header, sizeof header) != sizeof header ||
        header.offset_to_top != 0 || !is_in_module(modules, header.type))
        return NULL;
    const uint64_t name = read_word(pid, header.type + WORD);
    char stored[MAX_TYPE_NAME + 1] = "";
    if (!is_in_module(modules, name) || !procfs_read_memory(pid, name, stored, MAX_TYPE_NAME))
        return NULL;
    const char *mangled = stored + (*stored == '*');
    g_autofree char *class = method_class_name(mangled);
    const bool is_class = g_ascii_isdigit(*mangled) || (*mangled && strchr("NSZ", *mangled));
    return is_class && !g_str_has_suffix(class, mangled) ? g_steal_pointer(&class) : NULL;
}

/* The nearest table before a lock may be that of a member, or of a neighbour on the heap. So the
 * object must begin a block that reaches past the lock, and that the next block says is in use. */
static bool is_block_around(uint64_t start, uint64_t header, uint64_t lock, uint64_t *next_header)
{
    const uint64_t size = header & ~(uint64_t)(PREVIOUS_IS_IN_USE | IS_IN_OTHER_ARENA);
    *next_header = start + size - WORD;
    return size % BLOCK_ALIGNMENT == 0 && size <= MAX_BLOCK_BYTES && lock < *next_header;
}

/* std::make_shared puts the object after its counts, which have a table even if it has none. */
static char *spell(const char *class, uint64_t offset)
{
    static const char shared[] = "std::_Sp_counted_ptr_inplace<";
    enum { COUNTS_BYTES = 2 * WORD };
    const char *allocator = g_strrstr(class, ", std::allocator<");
    int length = (int)strlen(class);
    if (g_str_has_prefix(class, shared) && allocator && offset >= COUNTS_BYTES) {
        class += strlen(shared);
        length = (int)(allocator - class);
        offset -= COUNTS_BYTES;
    }
    /* A std::mutex that is an object by itself is better known by its user. */
    return g_str_has_prefix(class, "std::")
               ? NULL
               : g_strdup_printf("%.*s+0x%" PRIx64, length, class, offset);
}

char *enclosing_object_name(pid_t pid, const GArray *modules, uint64_t lock)
{
    uint64_t words[SEARCHED_PAGES * PAGE_BYTES / WORD];
    uint64_t base = (lock / PAGE_BYTES + 1 - SEARCHED_PAGES) * PAGE_BYTES;
    while (base < lock && procfs_read_memory(pid, base, words, lock - base) != lock - base)
        base += PAGE_BYTES;
    for (uint64_t start = (lock - WORD) & -(uint64_t)BLOCK_ALIGNMENT; start > base;
         start -= BLOCK_ALIGNMENT) {
        const uint64_t *object = &words[(start - base) / WORD];
        uint64_t next_header = 0;
        g_autofree char *class = is_block_around(start, object[-1], lock, &next_header)
                                     ? class_of_table(pid, modules, *object)
                                     : NULL;
        if (class && read_word(pid, next_header) & PREVIOUS_IS_IN_USE)
            return spell(class, lock - start);
    }
    return NULL;
}
