#include "collector/protocols/sql.h"

#include "collector/protocols/keywords.h"

enum { MAX_SEARCHED_BYTES = 8192, MAX_STATEMENTS = 16384 };

/* clang-format off */
static const char *const KEYWORDS[] = {
    "ABORT", "ALTER", "ANALYSE", "ANALYZE", "BACKUP", "BEGIN", "BINLOG", "CACHE", "CALL", "CHANGE",
    "CHECK", "CHECKPOINT", "CHECKSUM", "CLONE", "CLOSE", "CLUSTER", "COMMENT", "COMMIT", "COPY",
    "CREATE", "DEALLOCATE", "DECLARE", "DELETE", "DESC", "DESCRIBE", "DISCARD", "DO", "DROP", "END",
    "EXECUTE", "EXPLAIN", "FETCH", "FLUSH", "GET", "GRANT", "HANDLER", "HELP", "IMPORT", "INSERT",
    "INSTALL", "KILL", "LISTEN", "LOAD", "LOCK", "MERGE", "MOVE", "NOTIFY", "OPTIMIZE", "PREPARE",
    "PURGE", "REASSIGN", "REFRESH", "REINDEX", "RELEASE", "RENAME", "REPAIR", "REPLACE", "RESET",
    "RESIGNAL", "RESTART", "REVOKE", "ROLLBACK", "SAVEPOINT", "SECURITY", "SELECT", "SET", "SHOW",
    "SHUTDOWN", "SIGNAL", "START", "STOP", "TABLE", "TRUNCATE", "UNINSTALL", "UNLISTEN", "UNLOCK",
    "UPDATE", "USE", "VACUUM", "VALUES", "WITH", "XA",
};
/* clang-format on */

static bool has_at(Word text, size_t at, const char *string)
{
    return text.size - at >= strlen(string) && memcmp(text.at + at, string, strlen(string)) == 0;
}

/* Where the statement goes on after the block comment that opens at `at`. */
static size_t skip_comment(Word text, size_t at, SqlDialect dialect)
{
    at += 2;
    /* MySQL runs the text of a comment that begins with "!" and a version. */
    if (dialect == SQL_MYSQL && (has_at(text, at, "!") || has_at(text, at, "M!"))) {
        at += text.at[at] == 'M' ? 2 : 1;
        while (at < text.size && g_ascii_isdigit(text.at[at]))
            at++;
        return at;
    }
    for (size_t depth = 1; depth && at < text.size; at++) {
        if (has_at(text, at, "*/"))
            depth--, at++;
        else if (dialect == SQL_POSTGRESQL && has_at(text, at, "/*"))
            depth++, at++;
    }
    return at;
}

static size_t skip_to_first_word(Word text, SqlDialect dialect)
{
    size_t at = 0;
    while (at < text.size) {
        const char letter = text.at[at];
        if (g_ascii_isspace(letter) || letter == '(' || letter == ';') {
            at++;
        } else if (has_at(text, at, "/*")) {
            at = skip_comment(text, at, dialect);
        } else if (has_at(text, at, "--") || (dialect == SQL_MYSQL && letter == '#')) {
            while (at < text.size && text.at[at] != '\n')
                at++;
        } else {
            break;
        }
    }
    return at;
}

SqlKeyword sql_first_keyword(Word text, uint64_t length, SqlDialect dialect)
{
    const size_t searched = (size_t)MIN(length, MAX_SEARCHED_BYTES);
    text.size = MIN(text.size, searched);
    const size_t start = skip_to_first_word(text, dialect);
    size_t end = start;
    while (end < text.size && (g_ascii_isalnum(text.at[end]) || text.at[end] == '_'))
        end++;
    /* One last byte may be half of what opens a comment. */
    if (text.size < length && MAX(end, start + 1) >= text.size)
        return text.size < searched ? SQL_NEEDS_MORE : SQL_NO_KEYWORD;
    return 1 + keyword_find((Word){text.at + start, end - start}, KEYWORDS, G_N_ELEMENTS(KEYWORDS));
}

Word sql_keyword_word(SqlKeyword keyword, const char *otherwise)
{
    return word_of(keyword == SQL_NO_KEYWORD ? otherwise : KEYWORDS[keyword - 1]);
}

void sql_statements_set(SqlStatements *statements, uint64_t id, SqlKeyword keyword)
{
    if (!statements->keywords)
        statements->keywords = g_hash_table_new(NULL, NULL);
    GHashTable *keywords = statements->keywords;
    if (keyword == SQL_NO_KEYWORD)
        g_hash_table_remove(keywords, GSIZE_TO_POINTER(id));
    else if (g_hash_table_size(keywords) < MAX_STATEMENTS || sql_statements_get(statements, id))
        g_hash_table_insert(keywords, GSIZE_TO_POINTER(id), GINT_TO_POINTER(keyword));
}

SqlKeyword sql_statements_get(const SqlStatements *statements, uint64_t id)
{
    if (!statements->keywords)
        return SQL_NO_KEYWORD;
    return GPOINTER_TO_INT(g_hash_table_lookup(statements->keywords, GSIZE_TO_POINTER(id)));
}

void sql_statements_clear(SqlStatements *statements)
{
    g_clear_pointer(&statements->keywords, g_hash_table_unref);
}
