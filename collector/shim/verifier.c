#include "collector/shim/verifier.h"

#include "call_frame.h"

#include <gelf.h>
#include <libunwind.h>
#include <sys/uio.h>

/* libunwind exports this for remote unwinders, but declares it in no installed header. */
int UNW_OBJ(dwarf_search_unwind_table)(unw_addr_space_t space, unw_word_t ip, unw_dyn_info_t *table,
                                       unw_proc_info_t *info, int need_unwind_info, void *context);

enum { CACHED_PAGES = 8, MAX_SHIM_FRAMES = 16, FRAMES_SHOWN = 12 };

typedef struct {
    uint64_t address;
    uint64_t words[PAGE_BYTES / sizeof(uint64_t) + 1]; /* one more, for an unaligned read */
} Page;

struct Verifier {
    Code *code;
    AddressSpace *space;
    unw_addr_space_t unwinder;
    uint32_t unloads;
    GHashTable *generated; /* the numbers of pages that were found to be in no module */
    pid_t tid;
    const VerifyQuestion *question;
    Page pages[CACHED_PAGES];
};

static int read_memory(G_GNUC_UNUSED unw_addr_space_t space, unw_word_t address, unw_word_t *value,
                       int write, void *context)
{
    Verifier *verifier = context;
    const uint64_t start = address & ~(uint64_t)(PAGE_BYTES - 1);
    Page *page = &verifier->pages[address / PAGE_BYTES % CACHED_PAGES];
    if (write || !start)
        return -UNW_EINVAL;
    if (page->address != start) {
        const struct iovec here = {page->words, sizeof page->words};
        const struct iovec there[] = {{(void *)start, PAGE_BYTES},
                                      {(void *)(start + PAGE_BYTES), sizeof *value}};
        page->address = process_vm_readv(verifier->tid, &here, 1, there, 2, 0) > 0 ? start : 0;
        if (!page->address)
            return -UNW_EINVAL;
    }
    memcpy(value, (char *)page->words + (address - start), sizeof *value);
    return 0;
}

static int read_register(G_GNUC_UNUSED unw_addr_space_t space, unw_regnum_t number,
                         unw_word_t *value, int write, void *context)
{
    const VerifyQuestion *question = ((Verifier *)context)->question;
    if (write || number < 0 || number > REGISTER_PC)
        return -UNW_EBADREG;
    *value = number == REGISTER_PC ? question->pc : question->registers[number];
    return 0;
}

static uint64_t search_table_address(const Module *module)
{
    Elf *elf = elf_begin(module_fd(module), ELF_C_READ, NULL);
    uint64_t address = 0;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_GNU_EH_FRAME)
            address = segment.p_vaddr;
    elf_end(elf);
    return address;
}

/* An address in no module has the process's mappings read again, and most of a JVM's stacks have
 * such an address. */
static Location locate(const Verifier *verifier, uint64_t address)
{
    void *page = GSIZE_TO_POINTER(address / PAGE_BYTES);
    if (g_hash_table_contains(verifier->generated, page) &&
        !address_space_recall(verifier->space, address).path)
        return (Location){0};
    const Location at =
        address_space_locate(verifier->space, verifier->tid, address, verifier->unloads);
    if (!at.path)
        g_hash_table_add(verifier->generated, page);
    return at;
}

static int find_procedure(unw_addr_space_t space, unw_word_t ip, unw_proc_info_t *info,
                          int need_unwind_info, void *context)
{
    /* .eh_frame_hdr as every linker writes it: 4 bytes of encodings, then two 4-byte fields. */
    enum { COUNT_AT = 8, TABLE_AT = 12 };
    Verifier *verifier = context;
    const Location at = locate(verifier, ip);
    const uint64_t header = at.module ? search_table_address(at.module->module) : 0;
    unw_word_t count = 0;
    if (!header || read_memory(space, at.bias + header + COUNT_AT, &count, false, context) != 0)
        return -UNW_ENOINFO;
    unw_dyn_info_t table = {.start_ip = ip,
                            .end_ip = ip + 1,
                            .format = UNW_INFO_FORMAT_REMOTE_TABLE,
                            .u.rti = {.segbase = at.bias + header,
                                      .table_len = (uint32_t)count,
                                      .table_data = at.bias + header + TABLE_AT}};
    return UNW_OBJ(dwarf_search_unwind_table)(space, ip, &table, info, need_unwind_info, context);
}

static void release_procedure(G_GNUC_UNUSED unw_addr_space_t space,
                              G_GNUC_UNUSED unw_proc_info_t *info, G_GNUC_UNUSED void *context)
{
}

static int find_no_list(G_GNUC_UNUSED unw_addr_space_t space, G_GNUC_UNUSED unw_word_t *address,
                        G_GNUC_UNUSED void *context)
{
    return -UNW_ENOINFO;
}

Verifier *verifier_new(Code *code, AddressSpace *space)
{
    static unw_accessors_t accessors = {.find_proc_info = find_procedure,
                                        .put_unwind_info = release_procedure,
                                        .get_dyn_info_list_addr = find_no_list,
                                        .access_mem = read_memory,
                                        .access_reg = read_register};
    Verifier *verifier = g_new0(Verifier, 1);
    verifier->code = code;
    verifier->space = space;
    verifier->generated = g_hash_table_new(NULL, NULL);
    verifier->unwinder = unw_create_addr_space(&accessors, 0);
    unw_set_caching_policy(verifier->unwinder, UNW_CACHE_GLOBAL);
    return verifier;
}

void verifier_free(Verifier *verifier)
{
    unw_destroy_addr_space(verifier->unwinder);
    g_hash_table_unref(verifier->generated);
    g_free(verifier);
}

typedef struct {
    uint32_t numbers[MAX_FRAMES];
    size_t count;
    bool cut;
    GString *shown;
} Unwound;

static FrameCode find_code(const Verifier *verifier, uint64_t pc, bool interrupted)
{
    const Location at = locate(verifier, pc - !interrupted);
    return address_space_frame_code(verifier->space, at, pc, interrupted);
}

/* Returns whether libunwind is to go on. Where there is no unwind data it would guess, and at the
 * base of a makecontext stack that data is false. */
static bool add_frame(Verifier *verifier, const FrameCode *own, Unwound *unwound)
{
    const Location at = own->at;
    const uint64_t address = at.bias + own->pc - !own->interrupted;
    const UnwindEntry entry =
        at.path ? code_unwind_entry(verifier->code, at.module, own->pc, own->interrupted)
                : (UnwindEntry){SITE_GENERATED, {.kind = RULE_CUT}};
    unwound->numbers[unwound->count++] = entry.number;
    if (unwound->count <= FRAMES_SHOWN)
        g_string_append_printf(unwound->shown, " %s+%lx",
                               at.module ? module_name(at.module->module) : "", own->pc);
    unwound->cut = entry.rule.kind != RULE_OUTERMOST;
    if (entry.rule.kind == RULE_CUT || !at.module ||
        module_context_base(at.module->module, own->pc))
        return false;
    unw_proc_info_t info;
    return unwound->cut || find_procedure(verifier->unwinder, address, &info, false, verifier) == 0;
}

static void unwind(Verifier *verifier, Unwound *unwound)
{
    unw_cursor_t cursor;
    unwound->cut = true;
    if (unw_init_remote(&cursor, verifier->unwinder, verifier) != 0)
        return;
    bool interrupted = false, follows_stub = false;
    for (int step = 0; step < MAX_FRAMES + MAX_SHIM_FRAMES && unwound->count < MAX_FRAMES; step++) {
        unw_word_t pc = 0, sp = 0;
        unw_get_reg(&cursor, UNW_REG_IP, &pc);
        unw_get_reg(&cursor, UNW_REG_SP, &sp);
        const bool is_callers = unwound->count || sp > verifier->question->wrapper_frame;
        const FrameCode own = find_code(verifier, pc, interrupted);
        /* libunwind takes a stub and its function for two frames. */
        if (is_callers && !follows_stub && !add_frame(verifier, &own, unwound))
            return;
        follows_stub = own.is_in_stub;
        const int stepped = unw_step(&cursor);
        unwound->cut = stepped != 0;
        if (stepped <= 0)
            return;
        interrupted = unw_is_signal_frame(&cursor) > 0;
    }
}

static bool start_reading(Verifier *verifier)
{
    for (size_t i = 0; i < CACHED_PAGES; i++)
        verifier->pages[i].address = 0;
    return read_memory(NULL, verifier->question->wrapper_frame, &(unw_word_t){0}, false,
                       verifier) == 0;
}

void verifier_check(Verifier *verifier, pid_t tid, const VerifyQuestion *question, StackId claimed)
{
    Recording *recording = code_recording(verifier->code);
    if (verifier->unloads != question->unloads)
        unw_flush_cache(verifier->unwinder, 0, 0);
    verifier->unloads = question->unloads;
    verifier->tid = tid;
    verifier->question = question;
    if (!start_reading(verifier)) {
        recording->verification.unreadable++;
        return;
    }
    g_autoptr(GString) shown = g_string_new(NULL);
    Unwound unwound = {.shown = shown};
    unwind(verifier, &unwound);
    if (code_stack(verifier->code, unwound.numbers, unwound.count, unwound.cut) == claimed) {
        recording->verification.agreed++;
    } else if (!start_reading(verifier)) {
        /* Its process ended meanwhile. */
        recording->verification.unreadable++;
    } else {
        recording->verification.differed++;
        recording_note(recording, NOTE_WARNING,
                       "a stack of thread %d differs from libunwind's %zu frames:%s", tid,
                       unwound.count, shown->str);
    }
}
