#include "collector/attach/rebind.h"

#include "common/fail.h"

#include <errno.h>

static const struct {
    const char *symbol;
    uint32_t groups, traits;
} rows[] = {
#define ROW(id, symbol, name, groups, role, shape, traits, detail) {symbol, WATCH_##groups, traits},
    BOUNDARIES HOOKS
#undef ROW
};

typedef struct {
    const Remote *remote;
    const Binding *bindings;
    uint64_t wanted[ROW_COUNT]; /* where each row's calls are to go */
    int failure;                /* an error number */
} Rebinding;

static void put(Rebinding *rebinding, uint64_t address, uint64_t value)
{
    /* Even writing the same value would make the kernel copy the page. */
    if (remote_word(rebinding->remote, address) != value &&
        !remote_write(rebinding->remote, address, &value, sizeof value))
        rebinding->failure = errno;
}

static bool is_named(RowId id, const char *name)
{
    const size_t length = strcspn(rows[id].symbol, "@");
    return strncmp(name, rows[id].symbol, length) == 0 && !name[length];
}

static void rebind_slot(Rebinding *rebinding, const RemoteModule *module,
                        const Elf64_Rela *relocation)
{
    const uint64_t slot = module->bias + relocation->r_offset;
    const uint64_t value = remote_word(rebinding->remote, slot);
    for (RowId id = 0; id < ROW_COUNT; id++) {
        const Binding *binding = &rebinding->bindings[id];
        char name[64];
        if (binding->wrapper && (value == binding->real || value == binding->wrapper) &&
            is_named(id, remote_symbol_name(rebinding->remote, module,
                                            ELF64_R_SYM(relocation->r_info), name, sizeof name))) {
            put(rebinding, slot, rebinding->wanted[id]);
            return;
        }
    }
}

static void rebind_module(Rebinding *rebinding, const RemoteModule *module)
{
    g_autoptr(GArray) relocations = remote_relocations(rebinding->remote, module);
    for (guint i = 0; i < relocations->len; i++) {
        const Elf64_Rela *relocation = &g_array_index(relocations, Elf64_Rela, i);
        const uint64_t type = ELF64_R_TYPE(relocation->r_info);
        if (type == RELOCATION_PLT || type == RELOCATION_GOT ||
            (type == RELOCATION_ABSOLUTE && !relocation->r_addend))
            rebind_slot(rebinding, module, relocation);
    }
}

static bool rebind(Rebinding *rebinding, GError **error)
{
    for (RowId id = 0; id < ROW_COUNT; id++) {
        const Binding *binding = &rebinding->bindings[id];
        if (binding->wrapper)
            put(rebinding, binding->symbol_value_at, rebinding->wanted[id] - binding->bias);
    }
    const GArray *modules = rebinding->remote->modules;
    for (guint i = 0; i < modules->len; i++)
        if (!g_str_equal(g_array_index(modules, RemoteModule, i).soname, SHIM_SONAME))
            rebind_module(rebinding, &g_array_index(modules, RemoteModule, i));
    return !rebinding->failure ||
           fail(error, "its read-only memory cannot be written (see proc_mem.force_override): %s",
                g_strerror(rebinding->failure));
}

bool rebind_to_shim(const Remote *remote, const Attachment *attachment, uint32_t groups,
                    GError **error)
{
    Rebinding rebinding = {.remote = remote, .bindings = attachment->bindings};
    for (RowId id = 0; id < ROW_COUNT; id++) {
        /* Without vfork's stub, the child's calls would be recorded as the parent's. */
        const bool needed = rows[id].groups & groups || rows[id].traits & ALWAYS || id == ID_vfork;
        rebinding.wanted[id] =
            needed ? rebinding.bindings[id].wrapper : rebinding.bindings[id].real;
    }
    return rebind(&rebinding, error);
}

bool rebind_to_real(const Remote *remote, const Attachment *attachment, bool has_stubs,
                    GError **error)
{
    Rebinding rebinding = {.remote = remote, .bindings = attachment->bindings};
    for (RowId id = 0; id < ROW_COUNT; id++) {
        const bool needed = has_stubs && (id == ID_dl_iterate_phdr || id == ID__dl_find_object);
        rebinding.wanted[id] =
            needed ? rebinding.bindings[id].wrapper : rebinding.bindings[id].real;
    }
    return rebind(&rebinding, error);
}
