#include "graphsh/model/labels.h"

enum { CACHE_BITS = 16, DIGIT_BITS = 4, TAIL_DIGITS = 3, TAILS = 1000 };

/* A number as the pattern sees it: for each digit, 1 + the lowest that is alike. Never 0. */
typedef uint64_t Spelling;

typedef struct {
    Spelling thread, sequence;
    TreeFunctionId function;
    bool matches;
} Verdict;

static Spelling spell(const Pattern *pattern, uint32_t number, int least_digits)
{
    Spelling spelling = 0;
    for (int place = 0; number > 0 || place < least_digits; place++, number /= 10)
        spelling |= (Spelling)(1 + pattern->alike[number % 10]) << place * DIGIT_BITS;
    return spelling;
}

/* Spells ascending numbers, without dividing for each. */
typedef struct {
    const Pattern *pattern;
    uint16_t tails[TAILS];
    uint32_t base; /* a multiple of TAILS */
    Spelling head; /* of the base, without its tail */
} Speller;

static inline Spelling spell_next(Speller *speller, uint32_t number)
{
    if (number < TAILS)
        return spell(speller->pattern, number, 1);
    if (number - speller->base >= TAILS) {
        speller->base = number - number % TAILS;
        speller->head = spell(speller->pattern, number / TAILS, 1) << TAIL_DIGITS * DIGIT_BITS;
    }
    return speller->head | speller->tails[number - speller->base];
}

static bool judge(const Pattern *pattern, const CallTree *tree, InvocationId id, Verdict *verdict,
                  GError **error)
{
    if (!pattern->regex) {
        verdict->matches = pattern_part_matches(pattern->sequence, id);
        return true;
    }
    g_autoptr(GString) label = g_string_new(NULL);
    tree_append_label(tree, id, label);
    GError *failure = NULL;
    verdict->matches =
        g_regex_match_full(pattern->regex, label->str, (gssize)label->len, 0, 0, NULL, &failure);
    if (failure)
        g_propagate_error(error, failure);
    return !failure;
}

bool labels_keep_matching(const Pattern *pattern, const CallTree *tree, Bitset *selection,
                          GError **error)
{
    Speller speller = {.pattern = pattern};
    for (uint32_t tail = 0; tail < TAILS; tail++)
        speller.tails[tail] = (uint16_t)spell(pattern, tail, TAIL_DIGITS);
    const bool sees_all = pattern->regex; /* a glob sees the sequence alone */
    g_autofree Spelling *threads = g_new0(Spelling, tree_summary(tree)->threads);
    for (TreeThreadId id = 0; sees_all && id < tree_summary(tree)->threads; id++)
        threads[id] = spell(pattern, tree_thread(tree, id)->number, 1);

    g_autofree Verdict *cache = g_new0(Verdict, 1 << CACHE_BITS);
    for (size_t word = 0; word < bitset_words(selection); word++) {
        uint64_t kept = 0;
        for (uint64_t rest = selection->words[word]; rest; rest &= rest - 1) {
            const InvocationId id = bitset_lowest(word, rest);
            const Spelling thread = threads[tree_thread_of(tree, id)];
            const Spelling sequence = spell_next(&speller, id);
            const TreeFunctionId function = sees_all ? tree_function_of(tree, id) : 0;
            const uint64_t key = sequence ^ thread << 28 ^ (uint64_t)function << 44;
            Verdict *verdict = &cache[key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - CACHE_BITS)];
            if (verdict->sequence != sequence || verdict->thread != thread ||
                verdict->function != function) {
                *verdict = (Verdict){thread, sequence, function, false};
                if (!judge(pattern, tree, id, verdict, error))
                    return false;
            }
            kept |= rest & -rest & -(uint64_t)verdict->matches;
        }
        selection->words[word] = kept;
    }
    return true;
}
