/* These wrappers are linked with a hidden version, which only a reference to that very version
 * finds. Each is then either made the default or withdrawn, in the shim's own symbol table. An
 * indirect function cannot do this, as a library that is relocated before the shim could not call
 * its resolver. */
#include "preload/exports.h"

#include "preload/kernel.h"
#include "preload/real.h"
#include "preload/symbols.h"

#include <sys/mman.h>

extern const Elf64_Ehdr __ehdr_start __attribute__((visibility("hidden")));

/* A function of that name without the version is some library's own, and may be anything. */
static bool follows(const struct link_map *own, const char *wanted)
{
    for (const struct link_map *module = own->l_next; module; module = module->l_next) {
        const DynamicSymbols table = symbols_read(module);
        const Elf64_Sym *symbol = symbols_find(&table, wanted);
        if (symbol && table.versions && table.versions[symbol - table.symbols] != VER_NDX_GLOBAL)
            return true;
    }
    return false;
}

/* The symbols and their versions are in the first segment. */
static bool protect_symbols(int extra)
{
    const Elf64_Phdr *segment = (const void *)((const char *)&__ehdr_start + __ehdr_start.e_phoff);
    while (segment->p_type != PT_LOAD)
        segment++;
    const int usual = segment->p_flags & PF_X ? PROT_READ | PROT_EXEC : PROT_READ;
    return KERNEL(mprotect, &__ehdr_start, segment->p_memsz, usual | extra) == 0;
}

void exports_update(void)
{
#define ROW(id, symbol, ...) symbol,
    static const char *const newer[] = {NEWER_CALLS};
#undef ROW
    static bool updated;
    /* A program with its own copy of _r_debug has it empty until it is relocated. */
    if (updated || !_r_debug.r_map)
        return;
    updated = true;
    if (real_came_late() || !protect_symbols(PROT_WRITE))
        return;
    const struct link_map *own = real_shim_module();
    const DynamicSymbols table = symbols_read(own);
    for (size_t i = 0; i < sizeof newer / sizeof *newer; i++) {
        Elf64_Sym *symbol = (Elf64_Sym *)symbols_find(&table, newer[i]);
        if (follows(own, newer[i]))
            ((Elf64_Half *)table.versions)[symbol - table.symbols] &= VERSION_HIDDEN - 1;
        else
            symbol->st_value = 0; /* the loader passes over a symbol without a value */
    }
    protect_symbols(0);
}

/* The loader calls this as it relocates the shim: before it binds the program's weak references,
 * which a constructor would come too late for. */
__attribute__((used)) static void (*update_early(void))(void)
{
    exports_update();
    return exports_update;
}
static void update_indirectly(void) __attribute__((ifunc("update_early")));
__attribute__((used)) static void (*const early_reference)(void) = update_indirectly;
