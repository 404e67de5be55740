/* Names an SQL statement by its first keyword, which is all of its text that may reach a trace. */
#pragma once

#include "collector/protocols/framer.h"

typedef enum { SQL_MYSQL, SQL_POSTGRESQL } SqlDialect;

/* One of a fixed list, or SQL_NO_KEYWORD. It is below 256. */
typedef int SqlKeyword;
enum { SQL_NEEDS_MORE = -1, SQL_NO_KEYWORD = 0 };

/* Looks past spaces, comments and brackets, within the first 8 KB. `text` is as much as has come
 * of a statement of `length` bytes. */
SqlKeyword sql_first_keyword(Word text, uint64_t length, SqlDialect dialect);

/* `otherwise` is for SQL_NO_KEYWORD. */
Word sql_keyword_word(SqlKeyword keyword, const char *otherwise);

/* The keywords of a connection's prepared statements, of which it keeps 16,384. It begins as zeros.
 */
typedef struct {
    GHashTable *keywords;
} SqlStatements;

/* SQL_NO_KEYWORD forgets the statement. */
void sql_statements_set(SqlStatements *statements, uint64_t id, SqlKeyword keyword);
SqlKeyword sql_statements_get(const SqlStatements *statements, uint64_t id);
void sql_statements_clear(SqlStatements *statements);
