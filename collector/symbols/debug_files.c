#include "collector/symbols/debug_files.h"

#include "collector/symbols/debug_paths.h"
#include "collector/symbols/downloads.h"
#include "collector/symbols/elf_file.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <lzma.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_MINI_BYTES = 256 << 20 };

typedef struct {
    int fd;
    Elf *elf;
    char *path;
} ElfFile;

typedef struct {
    const char *build_id;
    const GElf_Word *checksum; /* decides if there is no build id; may be NULL */
    GPtrArray *refusals;
} Wanted;

struct DebugFiles {
    const Module *module;
    GMutex lock;
    ElfFile *own, *separate, *shared; /* each may be NULL */
    Dwarf *dwarf, *shared_dwarf;
    bool dwarf_tried;
    GPtrArray *refusals;
};

static void file_close(ElfFile *file)
{
    if (!file)
        return;
    elf_end(file->elf);
    if (file->fd >= 0)
        close(file->fd);
    g_free(file->path);
    g_free(file);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ElfFile, file_close)

static ElfFile *file_new(int fd, const char *path)
{
    ElfFile *file = g_new(ElfFile, 1);
    *file = (ElfFile){fd, elf_file_open_any(fd), g_strdup(path)};
    return file;
}

static bool has_checksum(int fd, GElf_Word wanted)
{
    uint8_t block[1 << 16];
    uint32_t sum = 0;
    ssize_t got = 0;
    for (off_t at = 0; (got = pread(fd, block, sizeof block, at)) > 0; at += got)
        sum = lzma_crc32(block, (size_t)got, sum);
    return sum == wanted;
}

/* Returns why it is refused, or NULL. */
static char *mismatch_of(const ElfFile *file, const Wanted *wanted)
{
    if (!file->elf)
        return g_strdup("it is no " MACHINE_NAME " ELF file, or is cut short");
    if (!*wanted->build_id)
        return wanted->checksum && has_checksum(file->fd, *wanted->checksum)
                   ? NULL
                   : g_strdup("its checksum is not the one in .gnu_debuglink");
    g_autofree char *build_id = elf_file_build_id(file->elf);
    return g_str_equal(build_id, wanted->build_id)
               ? NULL
               : g_strdup_printf("its build id is %s, not %s", *build_id ? build_id : "missing",
                                 wanted->build_id);
}

/* Paths come from the traced program, and opening a pipe or a device could block or do harm. */
static ElfFile *file_try(const char *path, const Wanted *wanted)
{
    if (!path || !g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return NULL;
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    g_autoptr(ElfFile) file = fd >= 0 ? file_new(fd, path) : NULL;
    g_autofree char *fault = file ? mismatch_of(file, wanted) : g_strdup(g_strerror(errno));
    if (!fault)
        return g_steal_pointer(&file);
    g_ptr_array_add(wanted->refusals, g_strdup_printf("refused %s: %s", path, fault));
    return NULL;
}

typedef enum { HAS_NOTHING, HAS_EXPORTS, HAS_SYMBOLS, HAS_DWARF } Detail;

static Detail detail_of(const ElfFile *file)
{
    if (!file)
        return HAS_NOTHING;
    if (elf_file_section(file->elf, ".debug_info") || elf_file_section(file->elf, ".zdebug_info"))
        return HAS_DWARF;
    return elf_file_section(file->elf, ".symtab") ? HAS_SYMBOLS : HAS_EXPORTS;
}

/* Returns the first of `paths` with `enough` detail, else a download, else the best one. */
static ElfFile *find(const GPtrArray *paths, const DebugSearch *search, const Wanted *wanted,
                     Detail enough)
{
    g_autoptr(ElfFile) best = NULL;
    const bool may_download = search && search->downloads && *wanted->build_id;
    for (guint i = 0; i < paths->len + may_download && detail_of(best) < enough; i++) {
        g_autoptr(ElfFile) file = file_try(
            i < paths->len ? paths->pdata[i] : downloads_get(search->downloads, wanted->build_id),
            wanted);
        if (detail_of(file) > detail_of(best)) {
            file_close(best);
            best = g_steal_pointer(&file);
        }
    }
    return g_steal_pointer(&best);
}

static ElfFile *find_separate(DebugFiles *files)
{
    const Module *module = files->module;
    GElf_Word checksum = 0;
    const char *link = files->own ? dwelf_elf_gnu_debuglink(files->own->elf, &checksum) : NULL;
    const Wanted wanted = {module_build_id(module), &checksum, files->refusals};
    if (!link && !*wanted.build_id)
        return NULL;
    g_autoptr(GPtrArray) paths = debug_paths_of_debug_file(
        module_debug_search(module), module_path(module), wanted.build_id, link);
    return find(paths, module_debug_search(module), &wanted, HAS_DWARF);
}

DebugFiles *debug_files_open(const Module *module)
{
    DebugFiles *files = g_new0(DebugFiles, 1);
    files->module = module;
    g_mutex_init(&files->lock);
    files->refusals = g_ptr_array_new_with_free_func(g_free);
    /* The build id is checked even for the module's own file, which may have been written over. */
    files->own = file_new(fcntl(module_fd(module), F_DUPFD_CLOEXEC, 0), module_path(module));
    g_autofree char *build_id = files->own->elf ? elf_file_build_id(files->own->elf) : NULL;
    if (g_strcmp0(build_id, module_build_id(module)) != 0)
        g_clear_pointer(&files->own, file_close);
    if (detail_of(files->own) < HAS_DWARF)
        files->separate = find_separate(files);
    if (detail_of(files->separate) <= detail_of(files->own))
        g_clear_pointer(&files->separate, file_close);
    else
        g_ptr_array_set_size(files->refusals, 0);
    return files;
}

void debug_files_close(DebugFiles *files)
{
    if (!files)
        return;
    dwarf_end(files->dwarf);
    dwarf_end(files->shared_dwarf);
    file_close(files->own);
    file_close(files->separate);
    file_close(files->shared);
    g_ptr_array_unref(files->refusals);
    g_mutex_clear(&files->lock);
    g_free(files);
}

GMutex *debug_files_lock(DebugFiles *files)
{
    return &files->lock;
}

/* MiniDebugInfo is an ELF file with the symbols that .dynsym lacks, packed with xz. */
static void add_mini_symbols(Elf *elf, SymbolTable *table)
{
    const Elf_Data *packed = elf_getdata(elf_file_section(elf, ".gnu_debugdata"), NULL);
    /* Only the pages that are filled cost memory. */
    g_autofree uint8_t *image = packed ? g_try_malloc(MAX_MINI_BYTES) : NULL;
    uint64_t limit = MAX_MINI_BYTES;
    size_t read = 0;
    size_t size = 0;
    if (!image || lzma_stream_buffer_decode(&limit, 0, NULL, packed->d_buf, &read, packed->d_size,
                                            image, &size, MAX_MINI_BYTES) != LZMA_OK)
        return;
    g_autoptr(Elf) mini = elf_memory((char *)image, size);
    if (elf64_getehdr(mini))
        symbol_table_add(table, mini);
}

void debug_files_add_symbols(DebugFiles *files, SymbolTable *table)
{
    if (files->own)
        symbol_table_add(table, files->own->elf);
    if (files->separate)
        symbol_table_add(table, files->separate->elf);
    else if (detail_of(files->own) == HAS_EXPORTS)
        add_mini_symbols(files->own->elf, table);
}

static ElfFile *fullest(const DebugFiles *files)
{
    return files->separate ? files->separate : files->own;
}

Elf *debug_files_elf(DebugFiles *files)
{
    return fullest(files) ? fullest(files)->elf : NULL;
}

/* libdw reads and unpacks every section that it knows, unless the section seems empty. */
static Dwarf *open_dwarf(Elf *elf)
{
    static const char *const unused[] = {".debug_loc",   ".debug_loclists", ".debug_macro",
                                         ".debug_frame", ".debug_aranges",  ".debug_pubnames"};
    for (size_t i = 0; i < G_N_ELEMENTS(unused); i++) {
        Elf64_Shdr *header = elf64_getshdr(elf_file_section(elf, unused[i]));
        if (header)
            header->sh_type = SHT_NOBITS;
    }
    return dwarf_begin_elf(elf, DWARF_C_READ, NULL);
}

/* By default libdw would take any file of the right name. */
static bool join_shared_file(DebugFiles *files)
{
    const char *link = NULL;
    const void *id = NULL;
    const ssize_t id_size = dwelf_dwarf_gnu_debugaltlink(files->dwarf, &link, &id);
    if (id_size <= 0)
        return id_size == 0;
    const DebugSearch *search = module_debug_search(files->module);
    g_autofree char *build_id = elf_file_hex(id, (size_t)id_size);
    g_autoptr(GPtrArray) paths =
        debug_paths_of_shared_file(search, fullest(files)->path, build_id, link);
    files->shared = find(paths, search, &(Wanted){build_id, NULL, files->refusals}, HAS_EXPORTS);
    files->shared_dwarf = files->shared ? open_dwarf(files->shared->elf) : NULL;
    if (!files->shared_dwarf) {
        g_ptr_array_add(files->refusals, g_strdup_printf("refused the DWARF in %s: it needs %s",
                                                         fullest(files)->path, link));
        return false;
    }
    dwarf_setalt(files->dwarf, files->shared_dwarf);
    g_ptr_array_set_size(files->refusals, 0);
    return true;
}

/* An older libdw passes over a section that it cannot unpack, and says that there is no DWARF. */
static const char *explain_dwarf_error(Elf *elf)
{
    enum { PACKED_WITH_ZSTD = 2 };
    GElf_Chdr header;
    return gelf_getchdr(elf_file_section(elf, ".debug_info"), &header) &&
                   header.ch_type == PACKED_WITH_ZSTD
               ? "it is packed with zstd, which needs elfutils 0.189 or later; "
                 "objcopy --decompress-debug-sections unpacks it"
               : dwarf_errmsg(-1);
}

Dwarf *debug_files_dwarf(DebugFiles *files)
{
    if (files->dwarf_tried || detail_of(fullest(files)) < HAS_DWARF)
        return files->dwarf;
    files->dwarf_tried = true;
    files->dwarf = open_dwarf(fullest(files)->elf);
    if (!files->dwarf)
        g_ptr_array_add(files->refusals,
                        g_strdup_printf("refused the DWARF in %s: %s", fullest(files)->path,
                                        explain_dwarf_error(fullest(files)->elf)));
    else if (!join_shared_file(files))
        g_clear_pointer(&files->dwarf, dwarf_end);
    return files->dwarf;
}

const GPtrArray *debug_files_refusals(DebugFiles *files)
{
    return files->refusals;
}

int debug_files_find_module(const DebugSearch *search, const char *path, const char *build_id,
                            GPtrArray *refusals)
{
    g_autoptr(GPtrArray) paths = debug_paths_of_module(search, path);
    g_ptr_array_extend_and_steal(paths, debug_paths_of_debug_file(search, path, build_id, NULL));
    g_autoptr(ElfFile) file = find(paths, search, &(Wanted){build_id, NULL, refusals}, HAS_EXPORTS);
    return file ? g_steal_fd(&file->fd) : -1;
}
