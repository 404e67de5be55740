#include "collector/capture/saved_pointers.h"

#include "call_frame.h"

static void add_pointer(SavedPointers *pointers, uint64_t word)
{
    if (word >= LOWEST_ADDRESS && word < ADDRESS_LIMIT && pointers->count < MAX_CONTEXT_POINTERS)
        pointers->addresses[pointers->count++] = word;
}

void saved_pointers_begin(SavedPointers *pointers, const mcontext_t *registers)
{
    pointers->count = pointers->saved_words = 0;
    for (int i = 0; i < CALLEE_SAVED_REGISTERS; i++)
        add_pointer(pointers, frame_callee_saved(registers, i));
}

void saved_pointers_add_frame(SavedPointers *pointers, const Walk *frame, const Rule *rule)
{
    for (uint32_t words = pointers->saved_words; words;) {
        const uint32_t bit = 31 - (uint32_t)__builtin_clz(words);
        uint64_t word;
        if (frame->read((Walk *)frame, rule_saved_word(frame->sp, bit), READ_POINTER, &word))
            add_pointer(pointers, word);
        words ^= 1U << bit;
    }
    pointers->saved_words = rule->saved_words;
}

void saved_pointers_drop_stack(SavedPointers *pointers, uint64_t start, uint64_t end)
{
    for (uint32_t i = 0; i < pointers->count; i++)
        if (pointers->addresses[i] >= start && pointers->addresses[i] < end)
            pointers->addresses[i] = 0;
}
