/* The functions that another tool has named, each turned into Heddle's terms once. */
#pragma once

#include "graphsh/import/libc_names.h"
#include "graphsh/import/scan.h"
#include "graphsh/model/stacks.h"

#define KERNEL_MODULE "kernel"

typedef enum {
    NAME_NATIVE,   /* a symbol, mangled or not; "", "??" and "[unknown]" are no names */
    NAME_LLVM,     /* likewise, and perhaps demangled by LLVM */
    NAME_JIT,      /* of generated code: Java's, or else as NAME_VERBATIM */
    NAME_VERBATIM, /* of a language whose names have no parameters or suffixes to drop */
} NameStyle;

/* The part that a function has in starting a thread or process. */
typedef enum {
    STARTS_NOTHING,
    STARTS_CLONE,   /* clone3 */
    STARTS_THREAD,  /* start_thread */
    STARTS_PROCESS, /* _start */
    STARTS_MAIN,    /* __libc_start_main */
} StartRole;

typedef struct TextSymbol {
    Span given_name, given_module;
    NameStyle style;

    const char *name, *module; /* Heddle's; equal strings have one address */
    NameSource source;
    StartRole starts;
    CancellationRole cancellation;
    bool is_boundary, is_in_libc, is_in_kernel;
    TreeFunctionId function;       /* NO_ID until symbols_function() */
    struct TextSymbol *inlined_in; /* if the given name is of several functions; else NULL */
} TextSymbol;

typedef struct Symbols Symbols;

Symbols *symbols_new(Stacks *stacks);
void symbols_free(Symbols *symbols);

/* `module` is a path, or empty. Both are UTF-8. The result lasts as long as `symbols`. */
TextSymbol *symbols_find(Symbols *symbols, Span name, Span module, NameStyle style);

/* Adds it to the tree when first asked. */
TreeFunctionId symbols_function(Symbols *symbols, TextSymbol *symbol, const char *file);

/* A copy that lasts as long as `symbols`, made once for equal texts. */
const char *symbols_keep(Symbols *symbols, Span text);
