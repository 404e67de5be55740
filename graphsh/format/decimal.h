/* Numbers for long tables, where printf would take most of the time. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Appends `steps` of 10^-decimals, for fewer than 20 decimals: 1205 with 2 is "12.05". */
void text_append_decimal(GString *line, uint64_t steps, int decimals);
