#include "collector/symbols/go_module_data.h"

#include "collector/symbols/elf_file.h"
#include "collector/symbols/linkage.h"

#define BUILD_INFO_MAGIC "\xff Go buildinf:"

/* As Go's debug/buildinfo looks for it. */
enum { BUILD_INFO_REACH = 64 << 10, BUILD_INFO_ALIGNMENT = 16 };
enum { MAX_HEADER_BYTES = 128, WORDS_BEFORE_BASES = 14 };

typedef struct {
    uint64_t address, length, capacity;
} GoSlice;

/* How runtime.moduledata has begun since Go 1.16. */
typedef struct {
    uint64_t header;
    GoSlice names, units, files, values, functions, entries;
    uint64_t buckets, lowest_pc, highest_pc, text, text_end;
    uint64_t other[WORDS_BEFORE_BASES];
    uint64_t funcdata_bases[GO_FUNCDATA_BASES];
} ModuleData;

typedef struct {
    uint32_t magic;
    uint8_t padding[2], instruction_quantum, pointer_bytes;
    uint64_t function_count;
} TableHeader;

static bool is_data(const Elf64_Phdr *segment)
{
    return segment->p_type == PT_LOAD && segment->p_flags & PF_W;
}

static bool has_build_info(ElfImage *image, const Elf64_Phdr *segment)
{
    char magic[sizeof BUILD_INFO_MAGIC - 1];
    for (uint64_t at = -segment->p_vaddr % BUILD_INFO_ALIGNMENT;
         at < BUILD_INFO_REACH && image_read(image, segment->p_vaddr + at, magic, sizeof magic);
         at += BUILD_INFO_ALIGNMENT)
        if (memcmp(magic, BUILD_INFO_MAGIC, sizeof magic) == 0)
            return true;
    return false;
}

bool go_module_data_is_expected(Elf *elf, ElfImage *image)
{
    if (elf_nextscn(elf, NULL))
        return elf_file_section(elf, ".go.buildinfo") || elf_file_section(elf, ".gopclntab");
    FOR_EACH(const Elf64_Phdr, segment, image_segments(image))
        if (is_data(segment) && has_build_info(image, segment))
            return true;
    return false;
}

/* With `linkage`, the bytes have the pointers that the loader would put there. */
static GArray *read_bytes(ElfImage *image, const Linkage *linkage, uint64_t address, uint64_t size)
{
    GArray *bytes = image_read_array(image, address, size, 1);
    if (!linkage || bytes->len < sizeof(uint64_t))
        return bytes;
    FOR_EACH(const Pointer, pointer, linkage_pointers(linkage)) {
        if (pointer->at - address > bytes->len - sizeof(uint64_t))
            continue;
        const uint64_t target = linkage_own_target(linkage, pointer);
        memcpy(bytes->data + (pointer->at - address), &target, sizeof target);
    }
    return bytes;
}

static bool read_version(ElfImage *image, const ModuleData *found, GoModuleData *data)
{
    static const uint32_t magics[] = {
        [GO_1_16] = 0xfffffffa, [GO_1_18] = 0xfffffff0, [GO_1_20] = 0xfffffff1};
    TableHeader header;
    if (!image_read(image, found->header, &header, sizeof header) ||
        header.instruction_quantum != 1 || header.pointer_bytes != sizeof(uint64_t) ||
        header.function_count + 1 != found->entries.length)
        return false;
    data->function_count = header.function_count;
    for (data->version = 0; data->version < G_N_ELEMENTS(magics); data->version++)
        if (header.magic == magics[data->version])
            return true;
    return false;
}

/* The tables lie one after another, so each ends where the next begins. */
static bool read_tables(ElfImage *image, const Linkage *linkage, const ModuleData *found,
                        GoModuleData *data)
{
    const uint64_t edges[] = {
        found->names.address,     found->units.address,
        found->files.address,     found->values.address,
        found->functions.address, found->functions.address + found->functions.length};
    Bytes *const tables[] = {&data->names, &data->units, &data->files, &data->values,
                             &data->functions};
    const size_t count = G_N_ELEMENTS(tables);
    for (size_t i = 0; i < count; i++)
        if (edges[i] >= edges[i + 1])
            return false;
    g_autoptr(GArray) storage = read_bytes(image, linkage, edges[0], edges[count] - edges[0]);
    if (storage->len != edges[count] - edges[0])
        return false;
    const uint8_t *first = (const uint8_t *)storage->data;
    for (size_t i = 0; i < count; i++)
        *tables[i] =
            (Bytes){first + (edges[i] - edges[0]), first + (edges[i + 1] - edges[0]), false};
    data->storage = g_steal_pointer(&storage);
    data->text = found->text;
    memcpy(data->funcdata_bases, found->funcdata_bases, sizeof data->funcdata_bases);
    return true;
}

static bool may_be_module_data(const ModuleData *candidate)
{
    return candidate->names.address - candidate->header - 1 < MAX_HEADER_BYTES &&
           candidate->names.length == candidate->names.capacity &&
           candidate->functions.address == candidate->entries.address;
}

/* The last segment comes first, as it is the smallest and holds it in most builds. */
static bool search(ElfImage *image, const Linkage *linkage, GoModuleData *data)
{
    const GArray *segments = image_segments(image);
    for (guint i = segments->len; i-- > 0;) {
        const Elf64_Phdr *segment = &g_array_index(segments, Elf64_Phdr, i);
        const uint64_t padding = -segment->p_vaddr % sizeof(uint64_t);
        if (!is_data(segment))
            continue;
        g_autoptr(GArray) bytes =
            read_bytes(image, linkage, segment->p_vaddr + padding, segment->p_filesz - padding);
        for (size_t at = 0; at + sizeof(ModuleData) <= bytes->len; at += sizeof(uint64_t)) {
            const ModuleData *candidate = (const void *)(bytes->data + at);
            if (may_be_module_data(candidate) && read_version(image, candidate, data))
                return read_tables(image, linkage, candidate, data);
        }
    }
    return false;
}

bool go_module_data_read(ElfImage *image, GoModuleData *data)
{
    if (search(image, NULL, data))
        return true;
    if (image_is_fixed(image))
        return false;
    /* lld leaves zeros in the file wherever the loader is to put a pointer. */
    Linkage *linkage = linkage_read(image);
    const bool found = search(image, linkage, data);
    linkage_free(linkage);
    return found;
}
