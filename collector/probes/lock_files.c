#include "collector/probes/lock_files.h"

#include "common/fail.h"
#include "common/files.h"
#include "common/pattern.h"

#include <errno.h>

enum { MAX_FILE_BYTES = 1 << 20 };

typedef struct {
    const char *verb;
    ProbeKind kind;
    Role role;
    uint32_t flags;
    LockReturn returns;
    int failure;
} LockVerb;

static const LockVerb verbs[] = {
    {"acquire", PROBE_lock_call, ROLE_LOCK, .failure = EBUSY},
    {"try", PROBE_lock_call, ROLE_LOCK, BOUNDARY_TRY, LOCK_RETURNS_TRUE, EBUSY},
    {"acquire-timed", PROBE_lock_call, ROLE_LOCK, BOUNDARY_TIMED, LOCK_RETURNS_TRUE, ETIMEDOUT},
    {"acquire-or-wait", PROBE_lock_call, ROLE_LOCK, 0, LOCK_RETURNS_TRUE, EAGAIN},
    {"wait-for-holder", PROBE_lock_call, ROLE_LOCK, BOUNDARY_NEVER_TAKES, LOCK_NEVER_SUCCEEDS,
     EAGAIN},
    {"release", PROBE_lock_event, .role = ROLE_UNLOCK},
    {"force-release", PROBE_lock_call, ROLE_UNLOCK, BOUNDARY_ANY_HOLDER, LOCK_RETURNS_TRUE, EPERM},
    {"release-all", PROBE_lock_event, ROLE_OTHER, .flags = BOUNDARY_RELEASES_ALL},
    {"wake", PROBE_lock_event, .role = ROLE_OTHER},
    {"destroy", PROBE_lock_event, .role = ROLE_LOCK_DESTROY},
    {"wait", PROBE_condition_wait, ROLE_COND_WAIT, .failure = ETIMEDOUT},
    {"await", PROBE_lock_call, ROLE_COND_WAIT, .failure = ETIMEDOUT},
    {"acquire-when", PROBE_lock_call, ROLE_COND_WAIT, BOUNDARY_TAKES_EXCLUSIVE,
     .failure = ETIMEDOUT},
    {"signal", PROBE_condition_signal, .role = ROLE_COND_SIGNAL},
    {"broadcast", PROBE_condition_signal, .role = ROLE_COND_BROADCAST},
};

/* What the lines so far say of those that follow. */
typedef struct {
    char *symbol_part;
    GPtrArray *name_lines;
} LockFileState;

static void clear_state(LockFileState *state)
{
    g_free(state->symbol_part);
    g_clear_pointer(&state->name_lines, g_ptr_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LockFileState, clear_state)

static void free_function(void *data)
{
    LockFunction *function = data;
    g_free(function->pattern);
    g_free(function->symbol_part);
    g_clear_pointer(&function->name_lines, g_ptr_array_unref);
    g_free(function);
}

GPtrArray *lock_functions_new(void)
{
    return g_ptr_array_new_with_free_func(free_function);
}

static bool apply_return(LockFunction *function, const char *word)
{
    static const char *const words[] = {[LOCK_RETURNS_TRUE] = "returns-true",
                                        [LOCK_RETURNS_FALSE] = "returns-false",
                                        [LOCK_RETURNS_ZERO] = "returns-zero"};
    for (LockReturn returns = LOCK_RETURNS_TRUE; returns <= LOCK_RETURNS_ZERO; returns++) {
        if (g_str_equal(word, words[returns])) {
            function->returns = returns;
            return function->failure && !(function->flags & BOUNDARY_NEVER_TAKES);
        }
    }
    return false;
}

/* False if the function's verb takes no such word. */
static bool apply_word(LockFunction *function, const char *word)
{
    const bool is_shared = g_str_equal(word, "shared"), is_indirect = g_str_equal(word, "indirect");
    const bool may_share =
        (function->role == ROLE_LOCK || function->flags & BOUNDARY_TAKES_EXCLUSIVE) &&
        !function->is_shared_by_argument;
    if (g_str_equal(word, "shared-unless-fourth") && may_share &&
        function->kind == PROBE_lock_call) {
        function->kind = PROBE_fourth_mode_lock_call;
        function->is_shared_by_argument = true;
    } else if (is_shared && may_share)
        *function = lock_function_shared(function);
    else if (g_str_equal(word, "shared-if-second") && may_share)
        function->is_shared_by_argument = true;
    else if (is_indirect && function->kind == PROBE_lock_call)
        function->kind = PROBE_indirect_lock_call;
    else if (is_indirect && function->kind == PROBE_lock_event && function->role != ROLE_OTHER)
        function->kind = PROBE_indirect_lock_event;
    else
        return apply_return(function, word);
    return true;
}

static const LockVerb *find_verb(const char *word)
{
    for (size_t i = 0; i < G_N_ELEMENTS(verbs); i++)
        if (g_str_equal(verbs[i].verb, word))
            return &verbs[i];
    return NULL;
}

/* `words` are a verb, a pattern, and what qualifies them. */
static bool add_function(GPtrArray *functions, const LockFileState *state, const char *const *words,
                         GError **error)
{
    const LockVerb *verb = find_verb(words[0]);
    if (!verb)
        return fail(error, "a line cannot begin with '%s'", words[0]);
    if (!words[1] || !*words[1])
        return fail(error, "%s needs the pattern of a function", words[0]);
    g_autoptr(Pattern) pattern = pattern_parse_for_functions(words[1], error);
    if (!pattern)
        return false;
    LockFunction *function = g_new(LockFunction, 1);
    *function = (LockFunction){.pattern = g_strdup(words[1]),
                               .symbol_part = g_strdup(state->symbol_part),
                               .kind = verb->kind,
                               .role = verb->role,
                               .flags = verb->flags | BOUNDARY_OWN_LOCK,
                               .returns = verb->returns,
                               .failure = verb->failure};
    g_ptr_array_add(functions, function);
    for (const char *const *word = words + 2; *word; word++)
        if (!apply_word(function, *word))
            return fail(error, "'%s' does not apply to this %s", *word, words[0]);
    if (function->returns != LOCK_ALWAYS_SUCCEEDS && function->role != ROLE_COND_WAIT)
        function->flags |= BOUNDARY_MAY_FAIL;
    if (state->name_lines && function->kind == PROBE_lock_call && role_takes_lock(function->role))
        function->name_lines = g_ptr_array_ref(state->name_lines);
    return true;
}

static bool add_line(GPtrArray *functions, LockFileState *state, char *line, GError **error)
{
    g_auto(GStrv) words = NULL;
    int count = 0;
    if (!*g_strstrip(line) || *line == '#')
        return true;
    if (!g_shell_parse_argv(line, &count, &words, error))
        return false;
    if (g_str_equal(words[0], "symbols")) {
        clear_state(state);
        state->symbol_part = g_strdup(words[1]);
        return (count == 2 && *words[1]) || fail(error, "symbols needs one word");
    }
    if (!g_str_equal(words[0], "names"))
        return add_function(functions, state, (const char *const *)words, error);
    if (count < 3)
        return fail(error, "names needs a prefix and a table");
    state->name_lines =
        state->name_lines ?: g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    g_ptr_array_add(state->name_lines, g_strdupv(words + 1));
    return true;
}

bool lock_functions_add_file(GPtrArray *functions, const char *path, GError **error)
{
    g_autofree char *text = NULL;
    struct stat file;
    if (stat(path, &file) != 0)
        return fail(error, "cannot read %s: %s", path, g_strerror(errno));
    if (!S_ISREG(file.st_mode) || file.st_size > MAX_FILE_BYTES)
        return fail(error, "%s is not a lock file, which must be a text file of at most 1 MB",
                    path);
    size_t size = 0;
    if (!g_file_get_contents(path, &text, &size, error))
        return false;
    if (!g_utf8_validate_len(text, size, NULL))
        return fail(error, "%s is not a lock file, which must be UTF-8 text", path);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    g_auto(LockFileState) state = {0};
    for (unsigned i = 0; lines[i]; i++) {
        if (!add_line(functions, &state, lines[i], error)) {
            g_prefix_error(error, "%s:%u: ", path, i + 1);
            return false;
        }
    }
    return true;
}

bool lock_functions_add_defaults(GPtrArray *functions, GError **error)
{
    g_autofree char *folder = installed_path("share/heddle/locks");
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        if (g_str_has_suffix(name, ".locks") && !lock_functions_add_file(functions, path, error))
            return false;
    }
    return true;
}

/* The only comma outside brackets, or NULL. */
static const char *find_comma(const char *text)
{
    const char *comma = NULL;
    for (int depth = 0; *text; text++) {
        depth += strchr("<([{", *text) ? 1 : depth > 0 && strchr(">)]}", *text) ? -1 : 0;
        if (*text != ',' || depth > 0)
            continue;
        if (comma)
            return NULL;
        comma = text;
    }
    return comma;
}

bool lock_functions_add_pair(GPtrArray *functions, const char *pair, GError **error)
{
    const char *comma = find_comma(pair);
    g_autofree char *acquire = g_strstrip(g_strndup(pair, comma ? (size_t)(comma - pair) : 0));
    g_autofree char *release = g_strstrip(g_strdup(comma ? comma + 1 : ""));
    if (!*acquire || !*release || g_str_equal(acquire, release))
        return fail(error, "--lock-at needs two functions, such as my_lock,my_unlock, not '%s'",
                    pair);
    const LockFileState state = {0};
    return add_function(functions, &state, (const char *[]){"acquire", acquire, NULL}, error) &&
           add_function(functions, &state, (const char *[]){"release", release, NULL}, error);
}
