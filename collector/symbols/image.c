#include "collector/symbols/image.h"

#include "collector/symbols/elf_file.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BLOCK_BYTES = 4096, BLOCKS = 16 };

typedef struct {
    uint64_t offset;
    size_t size;
    uint8_t bytes[BLOCK_BYTES];
} Block;

struct ElfImage {
    int fd;
    bool fixed;
    GArray *segments;
    Block blocks[BLOCKS]; /* most reads are of one word, near an earlier one */
};

ElfImage *image_open(int fd)
{
    ElfImage *image = g_new0(ElfImage, 1);
    image->fd = fd;
    image->segments = ARRAY_OF(Elf64_Phdr);
    g_autoptr(Elf) elf = elf_file_open(image->fd);
    struct stat file;
    if (!elf || fstat(image->fd, &file) != 0)
        return image;
    image->fixed = elf64_getehdr(elf)->e_type == ET_EXEC;
    uint64_t size = (uint64_t)file.st_size;
    Elf64_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        segment.p_filesz = MIN(segment.p_filesz, size - MIN(size, segment.p_offset));
        g_array_append_val(image->segments, segment);
    }
    return image;
}

void image_close(ElfImage *image)
{
    g_array_unref(image->segments);
    g_free(image);
}

const GArray *image_segments(const ElfImage *image)
{
    return image->segments;
}

bool image_is_fixed(const ElfImage *image)
{
    return image->fixed;
}

static const Elf64_Phdr *segment_at(const ElfImage *image, uint64_t address)
{
    FOR_EACH(const Elf64_Phdr, segment, image->segments)
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            return segment;
    return NULL;
}

bool image_is_code(const ElfImage *image, uint64_t address)
{
    const Elf64_Phdr *segment = segment_at(image, address);
    return address != 0 && segment && (segment->p_flags & PF_X);
}

bool image_is_constant(const ElfImage *image, uint64_t address)
{
    const Elf64_Phdr *loaded = segment_at(image, address);
    if (loaded && !(loaded->p_flags & PF_W))
        return true;
    FOR_EACH(const Elf64_Phdr, segment, image->segments)
        if (segment->p_type == PT_GNU_RELRO)
            return address - segment->p_vaddr < segment->p_memsz;
    return true;
}

uint64_t image_available(const ElfImage *image, uint64_t address)
{
    const Elf64_Phdr *segment = segment_at(image, address);
    return segment ? segment->p_filesz - (address - segment->p_vaddr) : 0;
}

uint64_t image_file_offset(const ElfImage *image, uint64_t address)
{
    const Elf64_Phdr *segment = segment_at(image, address);
    return segment ? segment->p_offset + (address - segment->p_vaddr) : 0;
}

static const Block *block_at(ElfImage *image, uint64_t offset)
{
    Block *block = &image->blocks[offset / BLOCK_BYTES % BLOCKS];
    uint64_t start = offset - offset % BLOCK_BYTES;
    if (block->offset != start || block->size == 0) {
        ssize_t size = pread(image->fd, block->bytes, BLOCK_BYTES, (off_t)start);
        block->offset = start;
        block->size = size > 0 ? (size_t)size : 0;
    }
    return block;
}

bool image_read(ElfImage *image, uint64_t address, void *bytes, size_t size)
{
    const Elf64_Phdr *segment = segment_at(image, address);
    if (!segment || size > image_available(image, address))
        return false;
    uint64_t offset = segment->p_offset + (address - segment->p_vaddr);
    size_t within = offset % BLOCK_BYTES;
    if (within + size > BLOCK_BYTES)
        return pread(image->fd, bytes, size, (off_t)offset) == (ssize_t)size;
    const Block *block = block_at(image, offset);
    if (within + size > block->size)
        return false;
    memcpy(bytes, block->bytes + within, size);
    return true;
}

GArray *image_read_array(ElfImage *image, uint64_t address, uint64_t size, guint element_size)
{
    uint64_t available = MIN(image_available(image, address), (uint64_t)G_MAXINT32);
    guint count = (guint)(MIN(size, available) / element_size);
    GArray *array = g_array_set_size(g_array_new(FALSE, FALSE, element_size), count);
    if (count > 0 && !image_read(image, address, array->data, (size_t)count * element_size))
        g_array_set_size(array, 0);
    return array;
}

/* Of several such segments, the loader takes the last. */
GArray *image_read_dynamic(ElfImage *image)
{
    const Elf64_Phdr *found = NULL;
    FOR_EACH(const Elf64_Phdr, segment, image->segments)
        if (segment->p_type == PT_DYNAMIC)
            found = segment;
    return found ? image_read_array(image, found->p_vaddr, found->p_filesz, sizeof(Elf64_Dyn))
                 : NULL;
}

GArray *image_dynamic_entries(ElfImage *image)
{
    GArray *entries = image_read_dynamic(image) ?: ARRAY_OF(Elf64_Dyn);
    guint count = 0;
    while (count < entries->len && g_array_index(entries, Elf64_Dyn, count).d_tag != DT_NULL)
        count++;
    return g_array_set_size(entries, count);
}

uint64_t dynamic_value(const GArray *entries, int64_t tag)
{
    FOR_EACH(const Elf64_Dyn, entry, entries)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

char *image_read_string(ElfImage *image, uint64_t address, size_t limit)
{
    g_autoptr(GString) text = g_string_new("");
    for (char letter = 0; text->len < limit && image_read(image, address++, &letter, 1);) {
        if (letter == '\0')
            return g_strdup(text->str);
        g_string_append_c(text, letter);
    }
    return NULL;
}
