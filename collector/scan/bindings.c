#include "collector/scan/bindings.h"

#include "collector/symbols/sorted.h"

struct Bindings {
    ModuleCode *const *codes;
    size_t count;
    LinkScopes *scopes;
    GHashTable *by_key;    /* Callee, of a function */
    GHashTable *by_slot;   /* Callee, by the key of a word that a resolver fills */
    GHashTable *by_symbol; /* Callee. Every module sees the same definition first. */
    GPtrArray *missing;
};

/* Their code does not show it. */
static const char *const never_returning[] = {
    "_Unwind_Resume", "__cxa_throw", "__cxa_rethrow", "__stack_chk_fail",
    "abort",          "exit",        "_exit",         "__assert_fail",
    "pthread_exit",   "longjmp",     "_longjmp",      "siglongjmp",
    "__longjmp_chk",  NULL};

void callee_free(void *callee)
{
    g_array_unref(((Callee *)callee)->targets);
    g_free(callee);
}

Callee *callee_new(ScanCallKind kind, const char *symbol)
{
    return g_memdup2(&(Callee){kind, ARRAY_OF(FunctionKey), symbol, false}, sizeof(Callee));
}

Bindings *bindings_new(const LinkedModule *modules, ModuleCode *const *codes, size_t count)
{
    Bindings *bindings = g_new(Bindings, 1);
    *bindings = (Bindings){codes,
                           count,
                           link_scopes_new(modules, count),
                           g_hash_table_new_full(NULL, NULL, NULL, callee_free),
                           g_hash_table_new_full(NULL, NULL, NULL, callee_free),
                           g_hash_table_new_full(g_str_hash, g_str_equal, NULL, callee_free),
                           g_ptr_array_new()};
    return bindings;
}

void bindings_free(Bindings *bindings)
{
    link_scopes_free(bindings->scopes);
    g_hash_table_unref(bindings->by_key);
    g_hash_table_unref(bindings->by_slot);
    g_hash_table_unref(bindings->by_symbol);
    g_ptr_array_unref(bindings->missing);
    g_free(bindings);
}

const GPtrArray *bindings_missing(const Bindings *bindings)
{
    return bindings->missing;
}

static void add_target(Bindings *bindings, Callee *callee, size_t module, uint64_t address)
{
    if (module_code_add_function(bindings->codes[module], address))
        g_array_append_vals(callee->targets, &(FunctionKey){function_key(module, address)}, 1);
}

/* A resolver returns one of the functions whose addresses it takes, unless it calls another to find
 * one, as for the vDSO's. */
static void add_choices(Bindings *bindings, Callee *callee, size_t module, uint64_t resolver)
{
    const ModuleCode *code = bindings->codes[module];
    const UnwindExtent *extent = module_code_extent(code, resolver);
    const guint before = callee->targets->len;
    bool is_complete = true;
    Operation operation;
    for (uint64_t at = resolver;
         extent && at < extent->end && module_code_decode(code, at, &operation);
         at += operation.size) {
        const uint64_t address = module_code_reference(code, &operation);
        if (module_code_may_be_function(code, address))
            add_target(bindings, callee, module, address);
        is_complete &= operation.kind != OPERATION_CALL &&
                       operation.kind != OPERATION_INDIRECT_JUMP &&
                       (!operation_is_direct_branch(&operation) ||
                        module_code_extent(code, operation.target) == extent);
    }
    if (!is_complete || callee->targets->len == before)
        callee->kind = SCAN_CALL_POINTER;
}

static void add_versions(Bindings *bindings, Callee *callee, size_t module)
{
    Binary *binary = module_code_binary(bindings->codes[module]);
    FOR_EACH(const Function, function, functions_named(binary_functions(binary))) {
        if (!g_str_equal(function->symbol, callee->symbol))
            continue;
        if (function->kind == FUNCTION_RESOLVER)
            add_choices(bindings, callee, module, function->start);
        else
            add_target(bindings, callee, module, function->start);
    }
    sorted_make_unique(callee->targets);
}

static void define(Bindings *bindings, Callee *callee, size_t module, uint64_t address)
{
    const ModuleCode *code = bindings->codes[module];
    if (linkage_export_is_plain(binary_linkage(module_code_binary(code)), callee->symbol)) {
        add_target(bindings, callee, module, address);
        callee->never_returns |= module_code_never_returns(code, address);
    } else {
        callee->kind = SCAN_CALL_CHOSEN;
        add_versions(bindings, callee, module);
    }
    if (callee->targets->len == 0)
        callee->kind = SCAN_CALL_POINTER;
}

static const Callee *of_symbol(Bindings *bindings, size_t from, const char *symbol)
{
    Callee *callee = g_hash_table_lookup(bindings->by_symbol, symbol);
    if (callee)
        return callee;
    callee = callee_new(SCAN_CALL_DIRECT, symbol);
    callee->never_returns = g_strv_contains(never_returning, symbol);
    g_hash_table_insert(bindings->by_symbol, (char *)symbol, callee);
    size_t module = 0;
    uint64_t address = 0;
    if (link_scopes_resolve(bindings->scopes, from, &(Pointer){.symbol = symbol}, &module,
                            &address)) {
        define(bindings, callee, module, address);
    } else {
        const FunctionKey key = function_key(bindings->count, bindings->missing->len);
        callee->kind = SCAN_CALL_POINTER;
        g_array_append_val(callee->targets, key);
        g_ptr_array_add(bindings->missing, (char *)symbol);
    }
    return callee;
}

const Callee *bindings_of_slot(Bindings *bindings, size_t module, uint64_t slot)
{
    const Linkage *linkage = binary_linkage(module_code_binary(bindings->codes[module]));
    const Pointer *pointer = linkage_pointer_at(linkage, slot);
    if (pointer)
        return pointer->in_got ? bindings_of_pointer(bindings, module, pointer) : NULL;
    const uint64_t resolver = linkage_resolver_at(linkage, slot);
    if (!resolver)
        return NULL;
    void *key = GSIZE_TO_POINTER(function_key(module, key_address(slot)));
    Callee *callee = g_hash_table_lookup(bindings->by_slot, key);
    if (!callee) {
        callee = callee_new(SCAN_CALL_CHOSEN, NULL);
        add_choices(bindings, callee, module, resolver);
        sorted_make_unique(callee->targets);
        g_hash_table_insert(bindings->by_slot, key, callee);
    }
    return callee;
}

const Callee *bindings_of_address(Bindings *bindings, size_t module, uint64_t address)
{
    const ModuleCode *code = bindings->codes[module];
    if (!module_code_bytes(code, address))
        return NULL;
    void *key = GSIZE_TO_POINTER(function_key(module, address));
    Callee *callee = g_hash_table_lookup(bindings->by_key, key);
    if (callee)
        return callee;
    const uint64_t slot = module_code_stub_slot(code, address);
    const Callee *imported = slot ? bindings_of_slot(bindings, module, slot) : NULL;
    if (imported)
        return imported;
    callee = callee_new(SCAN_CALL_DIRECT, NULL);
    callee->never_returns = module_code_never_returns(code, address);
    add_target(bindings, callee, module, address);
    g_hash_table_insert(bindings->by_key, key, callee);
    return callee;
}

const Callee *bindings_of_pointer(Bindings *bindings, size_t module, const Pointer *pointer)
{
    const ModuleCode *code = bindings->codes[module];
    if (pointer->symbol)
        return pointer->to_data || pointer->target ? NULL
                                                   : of_symbol(bindings, module, pointer->symbol);
    return module_code_may_be_function(code, pointer->target) ||
                   module_code_stub_slot(code, pointer->target)
               ? bindings_of_address(bindings, module, pointer->target)
               : NULL;
}
