#include "preload/real.h"

#include "preload/symbols.h"
#include "preload/text.h"

HOT_DATA Real reals[ROW_COUNT];

static DynamicSymbols libc;
static const struct link_map *last_permanent;

const struct link_map *real_shim_module(void)
{
    const struct link_map *module = _r_debug.r_map;
    while (module->l_ld != _DYNAMIC)
        module = module->l_next;
    return module;
}

static bool is_called(const struct link_map *module, const char *name)
{
    return text_equal(text_base_name(module->l_name), text_base_name(name)) ||
           text_equal(symbols_read(module).soname, name);
}

/* The later of `last` and the module that a DT_NEEDED entry names. */
static const struct link_map *reach(const struct link_map *last, const char *needed)
{
    bool past = false;
    for (const struct link_map *module = _r_debug.r_map; module; module = module->l_next) {
        if (is_called(module, needed))
            return past ? module : last;
        past |= module == last;
    }
    return last;
}

/* The loader lists the program, its preloads, all that those need, and only then what came by
 * dlopen. So the permanent modules are the shortest head of its list that needs nothing else. */
static const struct link_map *find_last_permanent(void)
{
    const struct link_map *last = _r_debug.r_map;
    for (const struct link_map *module = last; module != last->l_next; module = module->l_next) {
        const DynamicSymbols table = symbols_read(module);
        for (const Elf64_Dyn *entry = module->l_ld; entry->d_tag != DT_NULL; entry++)
            if (entry->d_tag == DT_NEEDED && table.strings)
                last = reach(last, table.strings + entry->d_un.d_val);
    }
    return last;
}

static void note_binding(Binding *binding, size_t id, const char *name, const DynamicSymbols *table,
                         bool rebinds)
{
    const Elf64_Sym *symbol = symbols_find(table, name);
    binding->real = (uint64_t)reals[id].function;
    if (!rebinds || ELF64_ST_TYPE(symbol->st_info) != STT_FUNC)
        return;
    const DynamicSymbols own = symbols_read(real_shim_module());
    *binding = (Binding){binding->real, (uint64_t)symbols_address(&own, name),
                         (uint64_t)&symbol->st_value, table->bias};
}

static void find_in(const struct link_map *module, bool came_late, Binding *bindings)
{
#define ROW(id, symbol, ...) [ID_##id] = (symbol),
    static const char *const symbols[ROW_COUNT] = {WRAPPED_CALLS HOOKS[ID_vfork] = "vfork"};
#undef ROW
    const DynamicSymbols table = symbols_read(module);
    const bool is_libc = text_equal(table.soname, "libc.so.6");
    if (is_libc)
        libc = table;
    for (size_t id = 0; id < ROW_COUNT; id++) {
        if (!symbols[id] || reals[id].function)
            continue;
        reals[id] = (Real){symbols_address(&table, symbols[id]), is_libc};
        /* The executable's own `wait` or `bind` may be anything; a preload never wraps it either.
         */
        if (reals[id].function)
            note_binding(&bindings[id], id, symbols[id], &table, came_late && module->l_prev);
    }
}

void real_find_all(Binding *bindings)
{
    const struct link_map *own = real_shim_module();
    const bool came_late = real_came_late();
    const struct link_map *end = came_late ? find_last_permanent()->l_next : NULL;
    for (const struct link_map *module = came_late ? _r_debug.r_map : own->l_next; module != end;
         module = module->l_next) {
        if (module != own)
            find_in(module, came_late, bindings);
        last_permanent = module;
    }
}

static bool follows_libc(void)
{
    for (const struct link_map *module = real_shim_module(); module; module = module->l_prev)
        if (text_equal(symbols_read(module).soname, "libc.so.6"))
            return true;
    return false;
}

bool real_came_late(void)
{
    static _Atomic enum { UNKNOWN, PRELOADED, LATE } answer;
    if (UNLIKELY(RELAXED(answer) == UNKNOWN))
        answer = follows_libc() ? LATE : PRELOADED;
    return RELAXED(answer) == LATE;
}

void *real_in_libc(const char *symbol)
{
    return symbols_address(&libc, symbol);
}

bool real_is_permanent(const struct link_map *module)
{
    for (const struct link_map *known = last_permanent; known; known = known->l_prev)
        if (known == module)
            return true;
    return false;
}
