#include "collector/symbols/module.h"

#include "call_frame.h"
#include "collector/symbols/elf_file.h"
#include "collector/symbols/go_rules.h"
#include "collector/symbols/image.h"
#include "collector/symbols/unwind_table.h"
#include "common/arrays.h"
#include "common/fail.h"
#include "frame_inference.h"
#include "preload/layout.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_INFERRED_BYTES = 256 << 20 };

struct Module {
    int fd;
    char *path, *name, *build_id, *contents;
    ModuleKind kind;
    bool has_stubs;
    const DebugSearch *debug_search;
    DebugSearch search_in_root;
    char *root;
    Elf *elf;
    GArray *segments; /* Elf64_Phdr */
    GArray *dynamic;  /* Elf64_Dyn */
    GoTable *go_table;
    UnwindTable *eh_frame;
    UnwindTable *debug_frame;
    bool debug_frame_tried;    /* opening it reads all debug sections, so it is done lazily */
    FrameInference *inference; /* of one segment, once that is needed */
    const Elf64_Phdr *inferred_segment;
};

/* Reads up to `size` bytes of the image from the file. What is not there stays as it was. */
static bool read_image(const Module *module, uint64_t address, void *bytes, size_t size)
{
    FOR_EACH(const Elf64_Phdr, segment, module->segments) {
        uint64_t within = address - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && within < segment->p_filesz)
            return pread(module->fd, bytes, MIN(size, segment->p_filesz - within),
                         (off_t)(segment->p_offset + within)) > 0;
    }
    return false;
}

static void classify_by_soname(Module *module)
{
    static const char *const sonames[] = {
        [MODULE_LIBC] = "libc.so.6",
        [MODULE_LOADER] = LOADER_SONAME,
        [MODULE_SHIM] = "libheddle.so",
    };
    char soname[32] = "";
    const uint64_t offset = dynamic_value(module->dynamic, DT_SONAME);
    if (offset)
        read_image(module, dynamic_value(module->dynamic, DT_STRTAB) + offset, soname,
                   sizeof soname - 1);
    for (ModuleKind kind = MODULE_LIBC; kind < G_N_ELEMENTS(sonames); kind++)
        if (strcmp(soname, sonames[kind]) == 0)
            module->kind = kind;
    /* musl's one library is its loader too. Some builds give it no soname. */
    if (g_str_has_prefix(soname, "libc.musl-") || g_str_has_suffix(module->path, "/libc.so") ||
        g_str_has_prefix(module->name, "ld-musl-"))
        module->kind = MODULE_LIBC;
    module->has_stubs = strcmp(soname, STUBS_SONAME) == 0;
}

char *module_name_from_path(const char *path)
{
    static const char deleted[] = " (deleted)";
    if (strcmp(path, "[vdso]") == 0)
        return g_strdup("vdso");
    g_autofree char *name = g_path_get_basename(path);
    if (g_str_has_suffix(name, deleted))
        name[strlen(name) - strlen(deleted)] = '\0';
    char *suffix = g_str_has_suffix(name, ".so") ? strrchr(name, '.') : strstr(name, ".so.");
    /* A Python extension's file also tells the interpreter and platform that it is for. */
    suffix = suffix ? strstr(name, ".cpython-") ?: suffix : NULL;
    return g_utf8_make_valid(name, suffix && suffix != name ? suffix - name : -1);
}

/* Stripping keeps the build id, so only the size distinguishes a stripped copy. */
static char *identify_contents(const Module *module)
{
    struct stat file = {0};
    fstat(module->fd, &file);
    return *module->build_id ? g_strdup_printf("%s %lx", module->build_id, file.st_size)
                             : g_strdup_printf("%p", (const void *)module);
}

Module *module_open(int fd, const char *path, GError **error)
{
    g_autofree char *name = module_name_from_path(path);
    return module_open_as(fd, path, name, error);
}

Module *module_open_as(int fd, const char *path, const char *name, GError **error)
{
    g_autoptr(Module) module = g_new0(Module, 1);
    module->fd = fd;
    module->elf = elf_file_open(fd);
    module->segments = ARRAY_OF(Elf64_Phdr);
    for (Elf64_Phdr next; gelf_getphdr(module->elf, (int)module->segments->len, &next);)
        g_array_append_val(module->segments, next);
    if (!module->segments->len) {
        fail(error, "%s is not an " MACHINE_NAME " ELF program or library", path);
        return NULL;
    }
    module->path = g_strdup(path);
    module->name = g_strdup(name);
    module->build_id = elf_file_build_id(module->elf);
    module->contents = identify_contents(module);
    ElfImage *image = image_open(fd);
    module->dynamic = image_dynamic_entries(image);
    image_close(image);
    classify_by_soname(module);
    module->go_table = go_table_open(fd, module->elf);
    module->eh_frame = unwind_table_open_eh_frame(module->elf);
    return g_steal_pointer(&module);
}

Module *module_open_memory(const void *bytes, size_t size, const char *path, GError **error)
{
    int fd = memfd_create("heddle-module", MFD_CLOEXEC);
    if (fd >= 0 && write(fd, bytes, size) == (ssize_t)size)
        return module_open(fd, path, error);
    fail(error, "cannot keep a copy of %s: %s", path, g_strerror(errno));
    if (fd >= 0)
        close(fd);
    return NULL;
}

void module_close(Module *module)
{
    if (!module)
        return;
    g_clear_pointer(&module->go_table, go_table_close);
    g_clear_pointer(&module->eh_frame, unwind_table_close);
    g_clear_pointer(&module->debug_frame, unwind_table_close);
    g_clear_pointer(&module->inference, frame_inference_free);
    g_clear_pointer(&module->dynamic, g_array_unref);
    g_array_unref(module->segments);
    elf_end(module->elf);
    close(module->fd);
    g_free(module->path);
    g_free(module->name);
    g_free(module->build_id);
    g_free(module->contents);
    g_free(module->root);
    g_free(module);
}

const char *module_path(const Module *module)
{
    return module->path;
}

const char *module_name(const Module *module)
{
    return module->name;
}

const char *module_build_id(const Module *module)
{
    return module->build_id;
}

const char *module_contents(const Module *module)
{
    return module->contents;
}

int module_fd(const Module *module)
{
    return module->fd;
}

const GoTable *module_go_table(const Module *module)
{
    return module->go_table;
}

void module_set_debug_search(Module *module, const DebugSearch *search)
{
    module->debug_search = search;
}

void module_set_root(Module *module, const char *root)
{
    if (!root || !module->debug_search || module->debug_search->sysroot)
        return;
    module->search_in_root = *module->debug_search;
    module->search_in_root.sysroot = module->root = g_strdup(root);
    module->debug_search = &module->search_in_root;
}

const DebugSearch *module_debug_search(const Module *module)
{
    return module->debug_search;
}

ModuleKind module_kind(const Module *module)
{
    return module->kind;
}

bool module_bias(const Module *module, uint64_t start, uint64_t file_offset, uint64_t *bias)
{
    /* Only code counts, as lld lets segments share a page of the file at different biases. */
    FOR_EACH(const Elf64_Phdr, segment, module->segments) {
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
            file_offset >= segment->p_offset / PAGE_BYTES * PAGE_BYTES &&
            file_offset < segment->p_offset + segment->p_filesz) {
            *bias = start - (segment->p_vaddr - segment->p_offset + file_offset);
            return true;
        }
    }
    return false;
}

void module_extent(const Module *module, bool writable, uint64_t *start, uint64_t *end)
{
    uint64_t protected_end = 0;
    *start = UINT64_MAX;
    *end = 0;
    FOR_EACH(const Elf64_Phdr, segment, module->segments) {
        if (writable && segment->p_type == PT_GNU_RELRO)
            protected_end = segment->p_vaddr + segment->p_memsz;
        if (segment->p_type == PT_LOAD && (!writable || segment->p_flags & PF_W)) {
            *start = MIN(*start, segment->p_vaddr);
            *end = MAX(*end, segment->p_vaddr + segment->p_memsz);
        }
    }
    *start = MIN(MAX(*start, protected_end), *end);
}

uint64_t module_entry(const Module *module)
{
    return elf64_getehdr(module->elf)->e_entry;
}

static uint32_t image_word(const Module *module, uint64_t address)
{
    uint32_t word = 0;
    read_image(module, address, &word, sizeof word);
    return word;
}

static uint64_t value_if_named(const Module *module, uint32_t index, const char *wanted)
{
    Elf64_Sym symbol = {0};
    const size_t size = strlen(wanted) + 1;
    g_autofree char *name = g_malloc0(size);
    read_image(module, dynamic_value(module->dynamic, DT_SYMTAB) + index * sizeof symbol, &symbol,
               sizeof symbol);
    read_image(module, dynamic_value(module->dynamic, DT_STRTAB) + symbol.st_name, name, size);
    return symbol.st_shndx != SHN_UNDEF && memcmp(name, wanted, size) == 0 ? symbol.st_value : 0;
}

uint64_t module_export(const Module *module, const char *symbol)
{
    enum { LONGEST_CHAIN = 1024, ENDS_CHAIN = 1 };
    struct {
        uint32_t buckets, first_symbol, bloom_words, bloom_shift;
    } header = {0};
    const uint64_t table = dynamic_value(module->dynamic, DT_GNU_HASH);
    if (!table || !read_image(module, table, &header, sizeof header) || !header.buckets)
        return 0;
    const uint32_t hash = (uint32_t)elf_gnu_hash(symbol);
    const uint64_t buckets = table + sizeof header + header.bloom_words * sizeof(uint64_t);
    const uint64_t chains = buckets + header.buckets * sizeof hash;
    const uint32_t first = image_word(module, buckets + hash % header.buckets * sizeof hash);
    uint64_t value = 0;
    for (uint32_t index = first, link = 0;
         first && !value && !(link & ENDS_CHAIN) && index - first < LONGEST_CHAIN; index++) {
        link = image_word(module, chains + (index - header.first_symbol) * sizeof hash);
        if ((link | ENDS_CHAIN) == (hash | ENDS_CHAIN))
            value = value_if_named(module, index, symbol);
    }
    return value;
}

static bool place_from_table(UnwindTable *table, uint64_t pc, CodePlace *place)
{
    Dwarf_Frame *row = table ? unwind_table_row(table, place->address) : NULL;
    if (!row)
        return false;
    place->rule = frame_rule(row, pc);
    place->function_start = unwind_table_entry_start(table, place->address);
    free(row);
    return true;
}

static UnwindTable *debug_frame(Module *module)
{
    if (!module->debug_frame_tried)
        module->debug_frame = unwind_table_open_debug_frame(module->elf);
    module->debug_frame_tried = true;
    return module->debug_frame;
}

/* makecontext uses the first instruction of __start_context as a return address. Its symbol is
 * stripped and its unwind entry claims a caller, so it is known by its code. */
uint64_t module_context_base(const Module *module, uint64_t pc)
{
    uint8_t code[FRAME_CODE_BYTES] = {0};
    const uint64_t start = module->eh_frame ? unwind_table_entry_start(module->eh_frame, pc) : 0;
    const bool is_base = start && pc - start < sizeof code &&
                         read_image(module, start, code, sizeof code) && code_is_context_base(code);
    return is_base ? start : 0;
}

/* GCC links __do_global_dtors_aux into every module, without unwind data, and a library's static
 * destructors all run beneath it. Its code, from its start to its call, shows what the frame is. */
static bool place_in_finalizer(const Module *module, uint64_t pc, CodePlace *place)
{
    uint8_t code[FRAME_CODE_BYTES] = {0};
    read_image(module, pc - sizeof code, code, sizeof code);
    const size_t size = frame_match_finalizer(code, &place->rule);
    if (size)
        place->function_start = pc - size;
    return size != 0;
}

/* The loader's entry code, which runs the libraries' constructors, has no unwind entry. It reaches
 * up to the next function that has one. */
static bool is_loader_entry(const Module *module, uint64_t address)
{
    return module->kind == MODULE_LOADER && module->eh_frame && address >= module_entry(module) &&
           unwind_table_entry_start(module->eh_frame, address) < module_entry(module);
}

static const FrameInference *inference_of(Module *module, const Elf64_Phdr *segment)
{
    if (module->inferred_segment == segment)
        return module->inference;
    module->inferred_segment = segment;
    g_clear_pointer(&module->inference, frame_inference_free);
    if (segment->p_filesz > MAX_INFERRED_BYTES)
        return NULL;
    g_autoptr(GBytes) code = g_bytes_new_take(g_malloc0(segment->p_filesz), segment->p_filesz);
    read_image(module, segment->p_vaddr, (void *)g_bytes_get_data(code, NULL), segment->p_filesz);
    return module->inference = frame_inference_new(code);
}

/* musl has no unwind data, and programs that are built for it often leave theirs out. What is built
 * for glibc asks for versions of its symbols, and lacks unwind data only in code written by hand.
 */
static void infer_place(Module *module, uint64_t pc, bool interrupted, CodePlace *place)
{
    if (module->go_table || module->has_stubs || dynamic_value(module->dynamic, DT_VERNEED))
        return;
    FOR_EACH(const Elf64_Phdr, segment, module->segments) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) ||
            place->address - segment->p_vaddr >= segment->p_filesz)
            continue;
        const FrameInference *inference = inference_of(module, segment);
        if (!inference)
            return;
        const InferredFrame frame = frame_infer(inference, pc - segment->p_vaddr, interrupted);
        place->rule = frame.rule;
        place->function_start = segment->p_vaddr + frame.start;
    }
}

CodePlace module_place(Module *module, uint64_t pc, bool interrupted)
{
    GoFunction function;
    if (module->go_table && go_table_find(module->go_table, pc, &function))
        return (CodePlace){go_rule(module->go_table, &function, pc, interrupted),
                           interrupted || pc == function.start ? pc : pc - 1, function.start};
    const uint64_t base = module_context_base(module, pc);
    if (base)
        return (CodePlace){.rule.kind = RULE_OUTERMOST, .address = base, .function_start = base};

    /* After a call that never returns, the return address is already in the next function. */
    uint64_t address = interrupted ? pc : pc - 1;
    CodePlace place = {.rule.kind = RULE_CUT, .address = address, .function_start = address};
    if (!place_from_table(module->eh_frame, pc, &place) &&
        !place_from_table(debug_frame(module), pc, &place) &&
        !place_in_finalizer(module, pc, &place)) {
        if (is_loader_entry(module, address))
            place.rule.kind = RULE_OUTERMOST;
        else if (module->kind != MODULE_LOADER)
            infer_place(module, pc, interrupted, &place);
    }
    if (place.rule.kind == RULE_SIGNAL)
        place.address = pc;
    return place;
}

bool module_begins_threads(const Module *module, const CodePlace *place)
{
    uint8_t code[FRAME_CODE_BYTES] = {0};
    return place->rule.kind == RULE_OUTERMOST && !module->go_table &&
           read_image(module, place->address - sizeof code, code, sizeof code) &&
           frame_follows_clone(code);
}

bool module_stub_origin(Module *module, uint64_t address, StubOrigin *origin)
{
    Dwarf_Frame *row =
        module->has_stubs && module->eh_frame ? unwind_table_row(module->eh_frame, address) : NULL;
    const bool found = row && frame_stub_origin(row, origin);
    free(row);
    return found;
}
