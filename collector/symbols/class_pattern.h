/* A pattern for classes, as --at-type takes. Without template arguments it stands for every
 * instance. With them it is no glob, as * then means a pointer, and spaces do not matter. A leading
 * "::" and "(anonymous namespace)::" may be left out. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct ClassPattern ClassPattern;

ClassPattern *class_pattern_parse(const char *text, GError **error);
void class_pattern_free(ClassPattern *pattern);

bool class_pattern_matches(const ClassPattern *pattern, const char *name, const char *module);
