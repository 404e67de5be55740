#include "collector/protocols/http_operation.h"

size_t http_method_size(Word text)
{
    size_t size = 0;
    while (size < MIN(text.size, MAX_METHOD_BYTES) &&
           (g_ascii_isalpha(text.at[size]) || text.at[size] == '-' || text.at[size] == '_'))
        size++;
    return size;
}

/* The offset of the first byte from `from` on that is one of `stops`, or else the size. */
static size_t find_any(Word text, size_t from, const char *stops)
{
    while (from < text.size && !strchr(stops, text.at[from]))
        from++;
    return from;
}

Word http_target_path(Word target)
{
    size_t start = 0;
    if (target.size > 0 && target.at[0] != '/') {
        const size_t colon = find_any(target, 0, ":/?#");
        if (target.size - colon < 3 || memcmp(target.at + colon, "://", 3) != 0)
            return word_of(target.size == 1 && target.at[0] == '*' ? "*" : "");
        start = find_any(target, colon + 3, "/?#");
        if (start == target.size || target.at[start] != '/')
            return word_of("/");
    }
    return (Word){target.at + start, find_any(target, start, "?#") - start};
}

static bool is_printable(Word path)
{
    for (size_t i = 0; i < path.size; i++)
        if (g_ascii_iscntrl(path.at[i]))
            return false;
    return g_utf8_validate_len(path.at, path.size, NULL);
}

void http_operation_set(HttpOperation *operation, Word method, Word path)
{
    memcpy(operation->text, method.at, method.size);
    operation->size = method.size;
    if (path.size == 0 || method.size + 1 + path.size > MAX_WORD_BYTES || !is_printable(path))
        return;
    operation->text[operation->size++] = ' ';
    memcpy(operation->text + operation->size, path.at, path.size);
    operation->size += path.size;
}
