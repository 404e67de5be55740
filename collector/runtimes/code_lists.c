#include "collector/runtimes/code_lists.h"

#include <string.h>
#include <sys/stat.h>

enum { LONGEST_NAME = 2048 };

static void add_line(const char *line, CodeHistory *history, CodeEntry entry)
{
    char *size = NULL, *name = NULL;
    entry.start = g_ascii_strtoull(line, &size, 16);
    entry.bytes = g_ascii_strtoull(size, &name, 16);
    entry.name = g_strstrip(name);
    if (size > line && name > size)
        code_history_add(history, &entry);
}

/* Keeps as much as fits. Returns the line's length, or 0 if it has no end yet. */
static off_t read_line(FILE *file, char *line, size_t room)
{
    off_t length = 0;
    size_t kept = 0;
    for (int byte; (byte = getc_unlocked(file)) != EOF;) {
        length++;
        if (byte == '\n') {
            line[kept] = '\0';
            return length;
        }
        if (kept + 1 < room)
            line[kept++] = (char)byte;
    }
    return 0;
}

/* What is written meanwhile is later than `latest_ns`, and is left for the next time. */
void code_list_read_map(FILE *file, CodeHistory *history, uint64_t earliest_ns, uint64_t latest_ns)
{
    char line[LONGEST_NAME];
    struct stat status = {0};
    fstat(fileno(file), &status);
    off_t position = ftello(file);
    for (off_t length;
         (length = read_line(file, line, sizeof line)) > 0 && position + length <= status.st_size;
         position += length)
        add_line(line, history, (CodeEntry){.earliest_ns = earliest_ns, .latest_ns = latest_ns});
    fseeko(file, position, SEEK_SET);
}

typedef struct {
    uint32_t magic, version, bytes, machine, padding, pid;
    uint64_t time_ns, flags;
} DumpHeader;

typedef struct {
    uint32_t kind, bytes;
    uint64_t time_ns;
    uint32_t pid, tid;
    uint64_t address; /* where a load or a move has put the code */
    union {
        struct {
            uint64_t start, bytes, index;
            char name[LONGEST_NAME];
        } load;
        struct {
            uint64_t from, to, bytes, index;
        } move;
    };
} DumpRecord;

enum { DUMP_MAGIC = 0x4a695444, DUMP_LOAD = 0, DUMP_MOVE = 1, DUMP_HAS_OWN_CLOCK = 1 };

static void add_record(const DumpRecord *record, CodeHistory *history, GHashTable *names)
{
    CodeEntry entry = {record->load.start, record->load.bytes, record->load.name, record->time_ns,
                       record->time_ns};
    if (record->kind == DUMP_LOAD) {
        g_hash_table_insert(names, (void *)record->load.index,
                            (char *)code_history_add(history, &entry));
    } else if (record->kind == DUMP_MOVE) {
        entry.start = record->move.to;
        entry.bytes = record->move.bytes;
        entry.name = g_hash_table_lookup(names, (void *)record->move.index) ?: "";
        code_history_add(history, &entry);
    }
}

uint64_t code_list_read_dump(FILE *file, CodeHistory *history, GHashTable *names)
{
    struct stat status = {0};
    fstat(fileno(file), &status);
    off_t position = ftello(file);
    DumpHeader header;
    if (position == 0) {
        const bool is_dump = fread(&header, sizeof header, 1, file) == 1 &&
                             header.magic == DUMP_MAGIC && !(header.flags & DUMP_HAS_OWN_CLOCK);
        if (!is_dump || header.bytes < sizeof header) {
            fseeko(file, 0, SEEK_SET);
            return 0;
        }
        position = header.bytes;
    }
    uint64_t last_ns = 0;
    for (DumpRecord record; fseeko(file, position, SEEK_SET) == 0; position += record.bytes) {
        memset(&record, 0, sizeof record);
        const size_t size = fread(&record, 1, sizeof record - 1, file);
        if (size < offsetof(DumpRecord, pid) || record.bytes < offsetof(DumpRecord, pid) ||
            position + record.bytes > status.st_size)
            break;
        record.load.name[sizeof record.load.name - 1] = '\0';
        add_record(&record, history, names);
        last_ns = record.time_ns;
    }
    fseeko(file, position, SEEK_SET);
    return position == status.st_size ? UINT64_MAX : last_ns;
}
