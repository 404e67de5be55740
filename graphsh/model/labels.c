#include "graphsh/model/labels.h"

enum { CACHE_BITS = 16, DIGIT_BITS = 4, TAIL_DIGITS = 3, TAILS = 1000 };

/* A number as the pattern sees it: for each digit, 1 + the lowest that is alike. Never 0. */
typedef uint64_t DigitClasses;

typedef struct {
    DigitClasses thread, sequence;
    TreeFunctionId function;
    bool matches;
} CachedMatch;

static DigitClasses classify(const Pattern *pattern, uint32_t number, int least_digits)
{
    DigitClasses classes = 0;
    for (int place = 0; number > 0 || place < least_digits; place++, number /= 10)
        classes |= (DigitClasses)(1 + pattern->alike[number % 10]) << place * DIGIT_BITS;
    return classes;
}

/* Classifies ascending numbers, without dividing for each. */
typedef struct {
    const Pattern *pattern;
    uint16_t tails[TAILS];
    uint32_t base;     /* a multiple of TAILS */
    DigitClasses head; /* of the base, without its tail */
} Classifier;

static inline DigitClasses classify_next(Classifier *classifier, uint32_t number)
{
    if (number < TAILS)
        return classify(classifier->pattern, number, 1);
    if (number - classifier->base >= TAILS) {
        classifier->base = number - number % TAILS;
        classifier->head = classify(classifier->pattern, number / TAILS, 1)
                           << TAIL_DIGITS * DIGIT_BITS;
    }
    return classifier->head | classifier->tails[number - classifier->base];
}

static bool match_label(const Pattern *pattern, const CallTree *tree, InvocationId id,
                        CachedMatch *cached, GError **error)
{
    if (!pattern->regex) {
        cached->matches = pattern_part_matches(pattern->sequence, id);
        return true;
    }
    g_autoptr(GString) label = g_string_new(NULL);
    tree_append_label(tree, id, label);
    GError *failure = NULL;
    cached->matches =
        g_regex_match_full(pattern->regex, label->str, (gssize)label->len, 0, 0, NULL, &failure);
    if (failure)
        g_propagate_error(error, failure);
    return !failure;
}

bool labels_keep_matching(const Pattern *pattern, const CallTree *tree, Bitset *selection,
                          GError **error)
{
    Classifier classifier = {.pattern = pattern};
    for (uint32_t tail = 0; tail < TAILS; tail++)
        classifier.tails[tail] = (uint16_t)classify(pattern, tail, TAIL_DIGITS);
    const bool sees_all = pattern->regex; /* a glob sees the sequence alone */
    g_autofree DigitClasses *threads = g_new0(DigitClasses, tree_summary(tree)->threads);
    for (TreeThreadId id = 0; sees_all && id < tree_summary(tree)->threads; id++)
        threads[id] = classify(pattern, tree_thread(tree, id)->number, 1);

    g_autofree CachedMatch *cache = g_new0(CachedMatch, 1 << CACHE_BITS);
    for (size_t word = 0; word < bitset_words(selection); word++) {
        uint64_t kept = 0;
        for (uint64_t rest = selection->words[word]; rest; rest &= rest - 1) {
            const InvocationId id = bitset_lowest(word, rest);
            const DigitClasses thread = threads[tree_thread_of(tree, id)];
            const DigitClasses sequence = classify_next(&classifier, id);
            const TreeFunctionId function = sees_all ? tree_function_of(tree, id) : 0;
            const uint64_t key = sequence ^ thread << 28 ^ (uint64_t)function << 44;
            CachedMatch *cached = &cache[key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - CACHE_BITS)];
            if (cached->sequence != sequence || cached->thread != thread ||
                cached->function != function) {
                *cached = (CachedMatch){thread, sequence, function, false};
                if (!match_label(pattern, tree, id, cached, error))
                    return false;
            }
            kept |= rest & -rest & -(uint64_t)cached->matches;
        }
        selection->words[word] = kept;
    }
    return true;
}
