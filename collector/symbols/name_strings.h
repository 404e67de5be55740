/* Tells which of a module's literals are a function's __func__ or __PRETTY_FUNCTION__. Nothing in a
 * file marks them, so they are known by the parameters of loggers and assertions that take them. */
#pragma once

#include "collector/symbols/literals.h"

typedef enum {
    NAME_STRING_NONE,
    NAME_STRING_WHOLE,
    NAME_STRING_PARTIAL,   /* it says less than the function's symbol would */
    NAME_STRING_OF_HEADER, /* the function is defined in a header, and so mostly inlined */
} NameString;

/* The NameString of each Literal that is one, for g_hash_table_unref(). */
GHashTable *name_strings_find(Binary *binary, const Literals *literals);

/* Whether a literal is spelled as one. */
bool name_strings_may_be(const Literal *literal);

/* "::parse" or "Parser::header", for g_free(). */
char *name_strings_spell(const Literal *literal);
