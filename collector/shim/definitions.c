#include "collector/shim/definitions.h"

#include "collector/shim/ring_reading.h"

typedef void NoteVisitor(Drain *drain, RingReader *reader, RingNote *note);

static void scan_for_definitions(Drain *drain, bool of_sites, NoteVisitor *visit)
{
    readers_find_new(drain);
    for (guint i = 0; i < drain->readers->len; i++) {
        RingReader *reader = drain->readers->pdata[i];
        uint64_t *scanned = &reader->scanned[of_sites];
        const uint64_t head = reader_head(reader);
        if (head - reader->tail > RING_SLOTS)
            continue;
        if (*scanned - reader->tail > head - reader->tail)
            *scanned = reader->tail;
        while (*scanned != head) {
            RingNote note;
            const bool is_note = !slot_is_event(reader_slot(reader, *scanned).kind);
            const uint64_t taken = is_note ? reader_copy_note(reader, *scanned, head, &note) : 0;
            if (taken &&
                (of_sites ? slot_defines_site(note.slot.kind) : note.slot.kind == SLOT_STACK))
                visit(drain, reader, &note);
            *scanned += MAX(taken, 1);
        }
    }
}

static void define_site_early(Drain *drain, RingReader *reader, RingNote *note)
{
    ring_note_apply(drain, reader, note);
}

void definitions_renumber_sites(Drain *drain, RingNote *stack)
{
    for (size_t i = 0; i < stack->slot.value / sizeof *stack->sites; i++) {
        void *site = GUINT_TO_POINTER(stack->sites[i]);
        if (!(stack->sites[i] & SITE_OF_SHIM))
            continue;
        if (!g_hash_table_contains(drain->own_sites, site))
            scan_for_definitions(drain, true, define_site_early);
        stack->sites[i] = GPOINTER_TO_UINT(g_hash_table_lookup(drain->own_sites, site) ?: site);
    }
}

static void define_stack_early(Drain *drain, RingReader *reader, RingNote *note)
{
    if (note->slot.stack & STACK_PASSING)
        return;
    definitions_renumber_sites(drain, note);
    ring_note_apply(drain, reader, note);
}

StackId definitions_find_stack(Drain *drain, const RingReader *reader, uint32_t id)
{
    if (id & STACK_PASSING) {
        const PassingStack *passing = &reader->passing[id % PASSING_STACKS];
        return passing->id == id ? passing->stack : STACK_CUT;
    }
    if (id >= STACK_FIRST_REMEMBERED && id < drain->memory.region->first_stack)
        return STACK_CUT;
    if (id < MAX_STACKS && remembered_stacks_get(&drain->stacks, drain->tasks->code, id) == NO_ID)
        scan_for_definitions(drain, false, define_stack_early);
    const StackId stack = remembered_stacks_get(&drain->stacks, drain->tasks->code, id);
    if (stack == NO_ID)
        drain_report_damage(drain);
    return stack == NO_ID ? STACK_CUT : stack;
}
