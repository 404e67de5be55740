#include "collector/symbols/rtti.h"

#include "collector/symbols/code_scan.h"
#include "collector/symbols/method_names.h"
#include "collector/symbols/sorted.h"

#include <string.h>

#define WORD ((uint64_t)sizeof(uint64_t))
enum { MAX_NAME_BYTES = 1 << 16, MAX_OBJECT_BYTES = 1 << 30 };
enum { BASE_IS_VIRTUAL = 1, BASE_FLAG_BITS = 8 };

/* Type information is itself an object, of one of the runtime's classes. */
typedef enum { NOT_A_TYPE, NO_BASE, ONE_BASE, MANY_BASES, POINTER_TYPE, TYPE_KINDS } TypeKind;

static const char *const runtime_classes[TYPE_KINDS] = {
    [NO_BASE] = "N10__cxxabiv117__class_type_infoE",
    [ONE_BASE] = "N10__cxxabiv120__si_class_type_infoE",
    [MANY_BASES] = "N10__cxxabiv121__vmi_class_type_infoE",
    [POINTER_TYPE] = "N10__cxxabiv119__pointer_type_infoE",
};

typedef struct {
    ElfImage *image;
    const Linkage *linkage;
    const Functions *functions;
    Rtti *rtti;
    GArray *edges;     /* uint64_t, sorted: where something else begins */
    GHashTable *traps; /* for code that a slot has led to, whether it only reports a bad call */
} RttiReader;

static const Pointer *pointer_at(const RttiReader *reader, uint64_t address)
{
    const Pointer *pointer = linkage_pointer_at(reader->linkage, address);
    return pointer && !pointer->in_got ? pointer : NULL;
}

static char *type_name(const RttiReader *reader, uint64_t type, size_t limit)
{
    const Pointer *name = pointer_at(reader, type + WORD);
    if (name && name->symbol)
        return g_str_has_prefix(name->symbol, "_ZTS") ? g_strdup(name->symbol + strlen("_ZTS"))
                                                      : NULL;
    return name ? image_read_string(reader->image, name->target, limit) : NULL;
}

static TypeKind kind_named(const char *name)
{
    for (TypeKind kind = NO_BASE; name && kind < TYPE_KINDS; kind++)
        if (strcmp(name, runtime_classes[kind]) == 0)
            return kind;
    return NOT_A_TYPE;
}

/* `vptr` may be the first word of type information. */
static TypeKind kind_of(const RttiReader *reader, const Pointer *vptr)
{
    enum { RUNTIME_NAME_BYTES = 64 };
    if (vptr->in_got)
        return NOT_A_TYPE;
    if (vptr->symbol)
        return g_str_has_prefix(vptr->symbol, "_ZTV") && vptr->target == 2 * WORD
                   ? kind_named(vptr->symbol + strlen("_ZTV"))
                   : NOT_A_TYPE;
    /* The runtime is linked in, and its classes have type information like any other. */
    const Pointer *type = pointer_at(reader, vptr->target - WORD);
    uint64_t address = type ? linkage_own_target(reader->linkage, type) : 0;
    g_autofree char *name = address ? type_name(reader, address, RUNTIME_NAME_BYTES) : NULL;
    return kind_named(name);
}

static void add_type(RttiReader *reader, uint64_t address, TypeKind kind)
{
    Rtti *rtti = reader->rtti;
    g_autofree char *stored = type_name(reader, address, MAX_NAME_BYTES);
    if (!stored)
        return;
    /* GCC marks the names that must be compared by address. */
    const char *mangled = stored + (stored[0] == '*');
    if (!g_ascii_isdigit(mangled[0]) && !g_ascii_isupper(mangled[0]))
        return;
    g_autofree char *symbol = g_strconcat("_ZTI", mangled, NULL);
    g_autofree char *name = method_class_name(mangled);
    TypeInfo type = {
        .address = address,
        .symbol = g_string_chunk_insert(rtti->strings, symbol),
        .name = g_string_chunk_insert(rtti->strings, name),
        .internal = stored[0] == '*' || mangled[0] == 'Z' || strstr(mangled, "_GLOBAL__N"),
        .first_base = rtti->bases->len,
    };
    uint64_t at = address + 2 * WORD;
    uint32_t count = kind == ONE_BASE;
    if (kind == MANY_BASES) {
        image_read(reader->image, at + sizeof(uint32_t), &count, sizeof count);
        at += WORD;
    }
    for (; type.base_count < count && pointer_at(reader, at); type.base_count++, at += 2 * WORD) {
        int64_t place = 0;
        if (kind == MANY_BASES)
            image_read(reader->image, at + WORD, &place, WORD);
        TypeBase base = {pointer_at(reader, at), place & BASE_IS_VIRTUAL, place >> BASE_FLAG_BITS};
        g_array_append_val(rtti->bases, base);
    }
    g_array_append_val(rtti->types, type);
}

/* A table's header is an offset, then a pointer to the type. */
static bool is_header(const RttiReader *reader, const Pointer *type, int64_t *offset_to_top)
{
    bool to_type = type->symbol ? g_str_has_prefix(type->symbol, "_ZTI") && type->target == 0
                                : sorted_find(reader->rtti->types, type->target) != NULL;
    const Pointer *vptr = to_type ? pointer_at(reader, type->at - 3 * WORD) : NULL;
    return to_type && !type->in_got && image_is_constant(reader->image, type->at) &&
           !pointer_at(reader, type->at - WORD) &&
           image_read(reader->image, type->at - WORD, offset_to_top, WORD) &&
           *offset_to_top > -MAX_OBJECT_BYTES && *offset_to_top < MAX_OBJECT_BYTES &&
           !(vptr && kind_of(reader, vptr) == POINTER_TYPE);
}

/* Nothing marks the end of a table, and an array of function pointers may follow it. Such an array
 * begins at an address that something refers to. */
static void find_edges(RttiReader *reader)
{
    const GArray *vtables = reader->rtti->vtables;
    uint64_t low = g_array_index(vtables, Vtable, 0).type->at;
    uint64_t last = g_array_index(vtables, Vtable, vtables->len - 1).type->at;
    uint64_t high = last + image_available(reader->image, last);
    code_scan_references(reader->image, low, high, reader->edges);
    const GArray *objects = linkage_object_edges(reader->linkage);
    g_array_append_vals(reader->edges, objects->data, objects->len);
    const GArray *pointers = linkage_pointers(reader->linkage);
    FOR_EACH(const Pointer, pointer, pointers)
        if (!pointer->symbol && pointer->target >= low && pointer->target < high)
            g_array_append_val(reader->edges, pointer->target);
    sorted_make_unique(reader->edges);
}

static bool leads_to_function(const RttiReader *reader, const Pointer *pointer)
{
    if (!pointer->symbol)
        return functions_may_start(reader->functions, pointer->target);
    /* An undefined symbol may have no type. These are the ABI's prefixes for tables and types. */
    return !pointer->to_data && pointer->target == 0 &&
           !(g_str_has_prefix(pointer->symbol, "_ZT") && strchr("VTCIS", pointer->symbol[3]));
}

static bool is_pure_virtual_symbol(const char *symbol)
{
    return strcmp(symbol, "__cxa_pure_virtual") == 0 ||
           strcmp(symbol, "__cxa_deleted_virtual") == 0;
}

/* In a stripped static program, the runtime's two functions are known by what they print. */
static bool prints_pure_virtual(const RttiReader *reader, uint64_t start)
{
    enum { HANDLER_BYTES = 32, MESSAGE_BYTES = 32 };
    g_autoptr(CodeScan) scan = code_scan_read(
        reader->image, start, functions_end(reader->functions, start), HANDLER_BYTES);
    FOR_EACH(const uint64_t, address, scan->addresses) {
        g_autofree char *text = image_read_string(reader->image, *address, MESSAGE_BYTES);
        if (g_strcmp0(text, "pure virtual method called\n") == 0 ||
            g_strcmp0(text, "deleted virtual method called\n") == 0)
            return true;
    }
    return false;
}

static bool is_pure_virtual(const RttiReader *reader, const Pointer *slot)
{
    if (slot->symbol)
        return is_pure_virtual_symbol(slot->symbol);
    const Function *function = functions_at(reader->functions, slot->target);
    if (function)
        return is_pure_virtual_symbol(function->symbol);
    void *key = GSIZE_TO_POINTER(slot->target);
    if (!g_hash_table_contains(reader->traps, key))
        g_hash_table_insert(reader->traps, key,
                            GINT_TO_POINTER(prints_pure_virtual(reader, slot->target)));
    return g_hash_table_lookup(reader->traps, key) != NULL;
}

static void read_slots(RttiReader *reader, Vtable *vtable)
{
    GPtrArray *slots = reader->rtti->slots;
    uint64_t start = vtable->type->at + WORD;
    guint edge = sorted_from(reader->edges, start + 1);
    while (edge < reader->edges->len && g_array_index(reader->edges, uint64_t, edge) % WORD != 0)
        edge++;
    uint64_t end =
        edge < reader->edges->len ? g_array_index(reader->edges, uint64_t, edge) : UINT64_MAX;
    vtable->first_slot = slots->len;
    for (uint64_t at = start; at < end; at += WORD) {
        const Pointer *slot = linkage_pointer_at(reader->linkage, at);
        /* GCC leaves the destructors of an abstract class empty. */
        uint64_t word = 0;
        if (slot ? slot->in_got || !leads_to_function(reader, slot)
                 : !image_read(reader->image, at, &word, WORD) || word != 0)
            break;
        g_ptr_array_add(slots, slot && !is_pure_virtual(reader, slot) ? (Pointer *)slot : NULL);
        if (slot)
            vtable->slot_count = slots->len - vtable->first_slot;
    }
    g_ptr_array_set_size(slots, (gint)(vtable->first_slot + vtable->slot_count));
}

Rtti *rtti_read(ElfImage *image, const Linkage *linkage, const Functions *functions)
{
    Rtti *rtti = g_new(Rtti, 1);
    *rtti = (Rtti){ARRAY_OF(TypeInfo), ARRAY_OF(TypeBase), ARRAY_OF(Vtable), g_ptr_array_new(),
                   g_string_chunk_new(1 << 12)};
    g_autoptr(GArray) edges = ARRAY_OF(uint64_t);
    g_autoptr(GHashTable) traps = g_hash_table_new(NULL, NULL);
    RttiReader reader = {image, linkage, functions, rtti, edges, traps};
    const GArray *pointers = linkage_pointers(linkage);
    FOR_EACH(const Pointer, pointer, pointers) {
        TypeKind kind = kind_of(&reader, pointer);
        if (kind != NOT_A_TYPE && kind != POINTER_TYPE)
            add_type(&reader, pointer->at, kind);
    }
    FOR_EACH(const Pointer, pointer, pointers) {
        Vtable vtable = {.type = pointer};
        if (is_header(&reader, vtable.type, &vtable.offset_to_top))
            g_array_append_val(rtti->vtables, vtable);
    }
    if (rtti->vtables->len > 0)
        find_edges(&reader);
    FOR_EACH(Vtable, vtable, rtti->vtables)
        read_slots(&reader, vtable);
    return rtti;
}

void rtti_free(Rtti *rtti)
{
    g_array_unref(rtti->types);
    g_array_unref(rtti->bases);
    g_array_unref(rtti->vtables);
    g_ptr_array_unref(rtti->slots);
    g_string_chunk_free(rtti->strings);
    g_free(rtti);
}
