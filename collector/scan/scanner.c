#include "collector/scan/scanner.h"

#include "collector/loops/summarise.h"
#include "collector/scan/control_flow.h"
#include "collector/scan/escapes.h"
#include "collector/scan/libc_calls.h"
#include "collector/scan/numbering.h"
#include "collector/scan/virtual_calls.h"
#include "collector/symbols/variables.h"
#include "common/fail.h"
#include "common/function_name.h"
#include "common/parallel.h"

#include <inttypes.h>
#include <sys/syscall.h>

typedef struct {
    Binary *binary;
    FlowReader *reader;
    CalleeChanges *changes;
    Variables *variables; /* opened when first needed */
    guint functions_read;
    bool has_libc; /* it is libc, or a program that needs no library */
} ScannedModule;

typedef struct {
    Findings findings;
    const LinkedModule *linked;
    ScannedModule *modules;
    ModuleCode **codes;
    Bindings *bindings;
    VirtualCalls *virtual_calls;
    GHashTable *libc_calls;
    uint32_t *boundary_of_row; /* or NO_ID */
} Scanner;

static const char *keep(const Scanner *scanner, const char *text)
{
    return g_string_chunk_insert(scanner->findings.scan->strings, text);
}

static uint32_t boundary_of(Scanner *scanner, const LibcCall *call)
{
    if (!call || !call->boundary)
        return NO_ID;
    const BoundaryRow *row = call->boundary;
    GArray *boundaries = scanner->findings.scan->boundaries;
    if (scanner->boundary_of_row[row->id] == NO_ID) {
        scanner->boundary_of_row[row->id] = boundaries->len;
        g_array_append_val(boundaries, ((ScanBoundary){row->name, row->role, row->groups}));
    }
    return scanner->boundary_of_row[row->id];
}

static const LibcCall *libc_call_at(const Scanner *scanner, FunctionKey key)
{
    if (key_module(key) >= scanner->findings.scan->modules->len ||
        !scanner->modules[key_module(key)].has_libc)
        return NULL;
    const Functions *functions = binary_functions(scanner->modules[key_module(key)].binary);
    const GArray *named = functions_named(functions);
    const LibcCall *found = NULL;
    for (const Function *alias = functions_at(functions, key_address(key));
         alias && alias < (const Function *)named->data + named->len &&
         alias->start == key_address(key);
         alias++)
        found = g_hash_table_lookup(scanner->libc_calls, alias->symbol) ?: found;
    return found;
}

static const LibcCall *libc_call_of(const Scanner *scanner, const Callee *callee)
{
    if (callee && callee->symbol)
        return g_hash_table_lookup(scanner->libc_calls, callee->symbol);
    return callee && callee->kind == SCAN_CALL_DIRECT
               ? libc_call_at(scanner, g_array_index(callee->targets, FunctionKey, 0))
               : NULL;
}

static const Callee *function_in(Scanner *scanner, size_t module, RegisterValue value)
{
    if (value.kind == VALUE_GLOBAL)
        return bindings_of_slot(scanner->bindings, module, value.source);
    return value.kind == VALUE_CONSTANT
               ? bindings_of_pointer(scanner->bindings, module, &(Pointer){.target = value.name})
               : NULL;
}

static const char *variable_in(Scanner *scanner, ScannedModule *module, RegisterValue value)
{
    if (value.kind == VALUE_GLOBAL) {
        const Pointer *slot = linkage_pointer_at(binary_linkage(module->binary), value.source);
        g_autofree char *name = slot && slot->in_got ? function_name(slot->symbol) : NULL;
        return name ? keep(scanner, name + strspn(name, ":")) : "";
    }
    if (value.kind != VALUE_CONSTANT || value.name == 0)
        return "";
    if (!module->variables)
        module->variables = variables_open(names_files(binary_names(module->binary)));
    g_autofree char *name =
        variables_name(module->variables, value.name)
            ?: g_strdup_printf("%s+0x%" PRIx64, module_name(binary_module(module->binary)),
                               value.name);
    return keep(scanner, name);
}

static void describe_libc_call(Scanner *scanner, size_t module, const FlowCall *flow,
                               const LibcCall *libc, FoundCall *found)
{
    const BoundaryRow *row = libc->boundary;
    const RegisterValue first = flow->arguments[0];
    if (row && row->id == ID_syscall && first.kind == VALUE_CONSTANT && first.name != SYS_futex)
        return;
    found->call.boundary = boundary_of(scanner, libc);
    if (row && row->id != ID_syscall && row->groups == GROUP_LOCK &&
        module_kind(binary_module(scanner->modules[module].binary)) == MODULE_OTHER)
        found->call.object = variable_in(scanner, &scanner->modules[module], first);
    if (libc->passes != NO_ARGUMENT)
        found->passed = function_in(scanner, module, flow->arguments[libc->passes]);
    if (libc->only_computes)
        g_hash_table_add(scanner->findings.computing, (Callee *)found->callee);
    if (libc->starts_main && module == 0)
        scanner->findings.main = found->passed;
}

static void add_call(Scanner *scanner, FunctionKey caller, const FlowCall *flow)
{
    const Callee *callee = flow->is_lost ? NULL : flow->callee;
    if (!callee && !flow->is_lost && flow->is_virtual)
        callee = virtual_calls_find(scanner->virtual_calls, caller, flow->virtual_call);
    const ScanCallKind kind = callee          ? callee->kind
                              : flow->is_lost ? SCAN_CALL_UNKNOWN
                                              : SCAN_CALL_POINTER;
    FoundCall found = {{flow->address, "", .boundary = NO_ID, .size = flow->size,
                        .kind = (uint8_t)kind, .is_tail = flow->is_tail},
                       .callee = callee};
    const LibcCall *libc = libc_call_of(scanner, callee);
    if (libc)
        describe_libc_call(scanner, key_module(caller), flow, libc, &found);
    g_array_append_val(scanner->findings.calls, found);
}

/* libc takes the addresses of its own functions and of malloc, but hands none to the program. */
static void note_address_taken(Scanner *scanner, size_t module, const Callee *callee, bool escapes)
{
    if (!callee || scan_module(scanner->findings.scan, (uint32_t)module)->is_system)
        return;
    g_hash_table_add(scanner->findings.taken, (Callee *)callee);
    if (escapes)
        g_hash_table_add(scanner->findings.escaping, (Callee *)callee);
}

/* The function's calls are the last that were added. */
static bool is_only_started(const Scanner *scanner, const FunctionFlow *flow, uint64_t reference,
                            const Callee *routine)
{
    const GArray *calls = scanner->findings.calls;
    g_autoptr(GArray) consumed = NULL;
    for (guint i = calls->len - flow->calls->len; i < calls->len; i++) {
        const FoundCall *found = &g_array_index(calls, FoundCall, i);
        if (found->call.kind == SCAN_CALL_UNKNOWN)
            return false;
        const LibcCall *libc =
            found->passed == routine ? libc_call_of(scanner, found->callee) : NULL;
        if (!libc || (libc->calls_back && !libc->starts_main))
            continue;
        consumed = consumed ?: ARRAY_OF(ConsumedArgument);
        g_array_append_val(consumed,
                           ((ConsumedArgument){found->call.address, (unsigned)libc->passes}));
    }
    return consumed && !reference_escapes(flow->walk, reference, consumed);
}

static void note_references(Scanner *scanner, size_t module, const FunctionFlow *flow)
{
    FOR_EACH(const uint64_t, address, flow->references) {
        const Callee *callee =
            bindings_of_slot(scanner->bindings, module, *address)
                ?: bindings_of_pointer(scanner->bindings, module, &(Pointer){.target = *address});
        if (callee && !g_hash_table_contains(scanner->findings.escaping, callee))
            note_address_taken(scanner, module, callee,
                               !is_only_started(scanner, flow, *address, callee));
    }
}

static void add_function(Scanner *scanner, FunctionKey key, const FunctionFlow *flow)
{
    const size_t module = key_module(key);
    Names *names = binary_names(scanner->modules[module].binary);
    const uint64_t start = key_address(key);
    const NamedFrame frame =
        names_by_symbol(names, &(CodePlace){.address = start, .function_start = start});
    const LibcCall *libc = libc_call_at(scanner, key);
    const bool is_system = libc || scan_module(scanner->findings.scan, (uint32_t)module)->is_system;
    FoundFunction found = {
        key,
        {start, keep(scanner, frame.name), (uint32_t)module,
         .flags = (frame.source != NAMED_BY_ADDRESS ? SCAN_HAS_SYMBOL : 0) |
                  (libc && libc->calls_back ? SCAN_CALLS_BACK : 0) | (is_system ? SCAN_SYSTEM : 0),
         .boundary = boundary_of(scanner, libc), .first_call = scanner->findings.calls->len,
         .call_count = flow->calls->len}};
    g_autoptr(GByteArray) summary = g_byte_array_new();
    summarise_function(&flow->graph, scanner->modules[module].changes, is_system ? NULL : names,
                       summary);
    found.function.summary_size = summary->len;
    found.function.summary = (const uint8_t *)g_string_chunk_insert_len(
        scanner->findings.scan->strings, summary->len ? (const char *)summary->data : "",
        summary->len);
    g_array_append_val(scanner->findings.functions, found);
    FOR_EACH(const FlowCall, call, flow->calls)
        add_call(scanner, key, call);
    note_references(scanner, module, flow);
}

/* Reading one function may show others, in any module. */
static bool read_functions(Scanner *scanner, size_t count, GError **error)
{
    for (bool has_read = true; has_read;) {
        has_read = false;
        for (size_t i = 0; i < count; i++) {
            ScannedModule *module = &scanner->modules[i];
            const GArray *starts = module_code_functions(scanner->codes[i]);
            for (; module->functions_read < starts->len; has_read = true) {
                const uint64_t start = g_array_index(starts, uint64_t, module->functions_read++);
                FunctionFlow flow;
                if (!flow_reader_read(module->reader, start, &flow))
                    return fail(
                        error,
                        "%s is damaged or obfuscated: its control flow is too complex to follow",
                        module_path(binary_module(module->binary)));
                add_function(scanner, function_key(i, start), &flow);
            }
        }
    }
    return true;
}

static void read_code(void *data, uint32_t index)
{
    Scanner *scanner = data;
    scanner->codes[index] = module_code_read(scanner->linked[index].binary);
    binary_rtti(scanner->linked[index].binary);
}

static void add_module(Scanner *scanner, size_t index)
{
    Binary *binary = scanner->linked[index].binary;
    const Module *module = binary_module(binary);
    const Linkage *linkage = binary_linkage(binary);
    const bool is_system = module_kind(module) != MODULE_OTHER;
    const ScanModule described = {keep(scanner, module_path(module)),
                                  keep(scanner, module_name(module)),
                                  keep(scanner, module_build_id(module)), is_system};
    g_array_append_val(scanner->findings.scan->modules, described);
    scanner->modules[index] =
        (ScannedModule){binary, flow_reader_new(scanner->bindings, scanner->codes[index], index),
                        callee_changes_new(binary_image(binary)),
                        .has_libc = is_system || (index == 0 && linkage_needed(linkage)->len == 0)};
    /* In a program with fixed addresses, the ELF header looks like a pointer to the entry. */
    FOR_EACH(const Pointer, pointer, linkage_pointers(linkage))
        if (!pointer->in_got)
            note_address_taken(scanner, index,
                               bindings_of_pointer(scanner->bindings, index, pointer),
                               pointer->symbol || pointer->target != module_entry(module));
    if (module_go_table(module)) {
        g_autofree char *note = g_strdup_printf(
            "%s is a Go program, and a scan does not find its locks, goroutines or system calls",
            described.name);
        g_ptr_array_add(scanner->findings.scan->notes, (char *)keep(scanner, note));
    }
}

/* They are the scan's last functions. Without libc, a pointer to a boundary leads to one. */
static void mark_missing_boundaries(Scanner *scanner, const GPtrArray *missing)
{
    GArray *functions = scanner->findings.scan->functions;
    for (guint i = 0; i < missing->len; i++)
        g_array_index(functions, ScanFunction, functions->len - missing->len + i).boundary =
            boundary_of(scanner, g_hash_table_lookup(scanner->libc_calls, missing->pdata[i]));
}

static void scanner_clear(Scanner *scanner, size_t count)
{
    virtual_calls_free(scanner->virtual_calls);
    bindings_free(scanner->bindings);
    for (size_t i = 0; i < count; i++) {
        g_clear_pointer(&scanner->modules[i].variables, variables_close);
        flow_reader_free(scanner->modules[i].reader);
        callee_changes_free(scanner->modules[i].changes);
        module_code_free(scanner->codes[i]);
    }
    g_hash_table_unref(scanner->libc_calls);
    g_free(scanner->boundary_of_row);
    g_free(scanner->modules);
    g_free(scanner->codes);
    findings_clear(&scanner->findings);
}

Scan *scanner_run(const Libraries *libraries, GError **error)
{
    const guint count = libraries->modules->len;
    g_autoptr(Scan) scan = scan_new();
    Scanner scanner = {findings_new(scan),
                       (const LinkedModule *)libraries->modules->data,
                       g_new(ScannedModule, count),
                       g_new(ModuleCode *, count),
                       .libc_calls = libc_calls_new(),
                       .boundary_of_row = no_ids_new(BOUNDARY_COUNT)};
    for (guint i = 0; i < libraries->notes->len; i++)
        g_ptr_array_add(scan->notes, (char *)keep(&scanner, libraries->notes->pdata[i]));
    parallel_for(count, count, read_code, &scanner);
    scanner.bindings = bindings_new(scanner.linked, scanner.codes, count);
    scanner.virtual_calls =
        virtual_calls_new(scanner.linked, scanner.codes, count, scanner.bindings);
    for (guint i = 0; i < count; i++)
        add_module(&scanner, i);
    const bool succeeded = read_functions(&scanner, count, error);
    if (scanner.modules[0].has_libc && module_entry(binary_module(scanner.linked[0].binary)) &&
        scan->boundaries->len == 0)
        g_ptr_array_add(scan->notes, "the program is static and has no symbols of libc, so none of "
                                     "its calls of libc can be found");
    if (succeeded) {
        findings_number(&scanner.findings, bindings_missing(scanner.bindings));
        mark_missing_boundaries(&scanner, bindings_missing(scanner.bindings));
    }
    scanner_clear(&scanner, count);
    return succeeded ? g_steal_pointer(&scan) : NULL;
}
