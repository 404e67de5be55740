/* Java's methods, which each profiler and agent spells in its own way, as jstack names them. */
#pragma once

#include "graphsh/import/scan.h"

/* "shop.Basket.total" for "Lshop/Basket;::total", "int shop.Basket.total(int)", "shop/Basket.total"
 * and the like. Several methods, outermost first, where the text says that they are inlined in one
 * another. NULL for text that is not Java's, or needs no change. `is_jit` says that the text names
 * generated code, and so is not Go's or C++'s. For g_strfreev(). */
char **java_method_names(const char *text, bool is_jit);

/* Whether the ';' at `mark`, in text that begins at `start`, is that of "Lshop/Basket;::total". */
bool java_ends_class(const char *start, const char *mark);

/* A lambda's class ends in an address or a hash, which differs from run to run:
 * "Demo$$Lambda$1/0x00007f6c". Unless `is_java`, the text itself must show that it is such a class.
 */
bool java_drop_class_address(Span *class, bool is_java);
