/* The string literals of one module, and the instructions that load their addresses. */
#pragma once

#include "collector/symbols/binary.h"
#include "collector/symbols/code_scan.h"

typedef enum {
    LITERAL_TEXT,
    LITERAL_IDENTIFIER,  /* "parse_header" */
    LITERAL_SIGNATURE,   /* "int Parser::header(char*)" */
    LITERAL_SOURCE_FILE, /* "src/parser.c" */
    LITERAL_HEADER_FILE, /* "parser.h" */
} LiteralKind;

typedef struct {
    uint64_t address;
    const char *text;
    LiteralKind kind;
    const AddressUse *loads; /* in order */
    guint load_count;
} Literal;

typedef struct {
    GArray *literals; /* Literal, by address */
    GArray *loads;    /* AddressUse, by target: of strings, and of any other data */
    GStringChunk *strings;
} Literals;

/* Searches all of the module's code. */
Literals *literals_find(Binary *binary);
void literals_free(Literals *literals);

/* The printable string that starts at `address` in constant data, for g_free(); or NULL. */
char *literals_read_text(Binary *binary, uint64_t address);
