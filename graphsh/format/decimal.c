#include "graphsh/format/decimal.h"

void text_append_decimal(GString *line, uint64_t steps, int decimals)
{
    char text[sizeof "18446744073709551615."];
    char *const end = text + sizeof text, *start = end;
    for (int place = 0; steps > 0 || place <= decimals; place++, steps /= 10) {
        if (place == decimals && place > 0)
            *--start = '.';
        *--start = (char)('0' + steps % 10);
    }
    g_string_append_len(line, start, end - start);
}
