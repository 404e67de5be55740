/* Fixed lists of a protocol's words. Only a word from such a list is surely not the user's data. */
#pragma once

#include "collector/protocols/framer.h"

/* As strcmp(), but `word` may be in any case. `keyword` is in capitals. */
static inline int keyword_compare(Word word, const char *keyword)
{
    for (size_t i = 0; i < word.size; i++) {
        const int letter = (uint8_t)word.at[i];
        const int difference = (letter >= 'a' && letter <= 'z' ? letter - 32 : letter) - keyword[i];
        if (difference || !keyword[i])
            return difference ? difference : 1;
    }
    return -keyword[word.size];
}

static inline bool keyword_is(Word word, const char *keyword)
{
    return keyword_compare(word, keyword) == 0;
}

/* The place of `word` among `keywords`, which are in strcmp() order; or -1. */
static inline int keyword_find(Word word, const char *const *keywords, size_t count)
{
    for (size_t low = 0, high = count; low < high;) {
        const size_t middle = (low + high) / 2;
        const int order = keyword_compare(word, keywords[middle]);
        if (order == 0)
            return (int)middle;
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return -1;
}

/* Takes the next word off a line whose words are parted by spaces. It is empty at the end. */
static inline Word take_word(Word *line)
{
    size_t start = 0;
    while (start < line->size && line->at[start] == ' ')
        start++;
    size_t end = start;
    while (end < line->size && line->at[end] != ' ')
        end++;
    const Word word = {line->at + start, end - start};
    *line = (Word){line->at + end, line->size - end};
    return word;
}

/* The size of the first line with its LF or CRLF, or 0 if it has not ended. `*line` is its text. */
static inline size_t first_line(const uint8_t *bytes, size_t size, Word *line)
{
    const uint8_t *end = memchr(bytes, '\n', size);
    *line = (Word){(const char *)bytes, end ? (size_t)(end - bytes) : size};
    if (line->size && bytes[line->size - 1] == '\r')
        line->size--;
    return end ? (size_t)(end - bytes) + 1 : 0;
}
