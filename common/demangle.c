#include "common/demangle.h"

#include "common/demangle_cost.h"

#include <glib.h>
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* libiberty's own limit refuses C++ symbols past 1,024 bytes, which template code often has. It
 * needs stack in proportion to the symbol, so some limit must stay. */
enum { MAX_MANGLED_BYTES = 8192, MAX_DEMANGLED_BYTES = 1 << 16 };
enum { MAX_RUST_BYTES = 1 << 16, MAX_RUST_STEPS = 1 << 27 };

typedef int Demangler(const char *mangled, int options, demangle_callbackref, void *context);

typedef struct {
    GString *text;
    size_t pieces_left;
    jmp_buf too_long;
} Printout;

static void collect(const char *text, size_t length, void *context)
{
    Printout *output = context;
    if (g_string_append_len(output->text, text, (gssize)length)->len > MAX_DEMANGLED_BYTES ||
        output->pieces_left-- == 0)
        longjmp(output->too_long, 1);
}

static bool print_into(GString *text, Demangler *demangler, const char *mangled, int options,
                       size_t max_pieces)
{
    Printout output = {.text = text, .pieces_left = max_pieces};
    if (setjmp(output.too_long))
        return false;
    return demangler(mangled, options, collect, &output);
}

static char *run(Demangler *demangler, const char *mangled, int options, size_t max_pieces)
{
    GString *text = g_string_new(NULL);
    return g_string_free(text, !print_into(text, demangler, mangled, options, max_pieces));
}

static char *demangle_itanium(const char *mangled, int options)
{
    options |= DMGL_ANSI | DMGL_NO_RECURSE_LIMIT;
    if (strlen(mangled) > MAX_MANGLED_BYTES || !demangle_cost_is_small(mangled, options))
        return NULL;
    return run(cplus_demangle_v3_callback, mangled, options, SIZE_MAX);
}

/* Since version 18, clang declares an `auto` parameter before its argument, which libiberty cannot
 * parse. The declaration is not printed and numbers no substitution, so it can be left out. */
static char *demangle_cplusplus(const char *mangled, int options)
{
    char *name = demangle_itanium(mangled, options);
    if (name || !strstr(mangled, "TnDa"))
        return name;
    g_autoptr(GString) undeclared = g_string_new(mangled);
    g_string_replace(undeclared, "TnDaL", "L", 0);
    g_string_replace(undeclared, "TnDaX", "X", 0);
    return demangle_itanium(undeclared->str, options);
}

static char *demangle_rust(const char *mangled)
{
    if (strlen(mangled) > MAX_RUST_BYTES)
        return NULL;
    const size_t max_pieces = MAX_RUST_STEPS / demangle_cost_of_rust_piece(mangled);
    g_autofree char *spoiled = demangle_cost_spoil_long_binders(mangled);
    g_autofree char *trial =
        spoiled ? run(rust_demangle_callback, spoiled, DMGL_NO_OPTS, max_pieces) : NULL;
    return spoiled && !trial ? NULL
                             : run(rust_demangle_callback, mangled, DMGL_NO_OPTS, max_pieces);
}

char *demangle_symbol(const char *symbol)
{
    if (g_str_has_prefix(symbol, "_R"))
        return demangle_rust(symbol);
    return *symbol == '_' ? demangle_cplusplus(symbol, DMGL_NO_OPTS) : NULL;
}

char *demangle_signature(const char *symbol)
{
    return demangle_cplusplus(symbol, DMGL_PARAMS);
}

char *demangle_type(const char *type)
{
    return demangle_cplusplus(type, DMGL_TYPES);
}
