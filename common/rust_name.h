/* Normalises Rust names that a tool has left escaped, or has printed with their hashes. */
#pragma once

/* "<a::B as c::D>::f" for "_$LT$a..B$u20$as$u20$c..D$GT$::f::h0123456789abcdef", and "a::f::<3>"
 * for "a[0123456789abcdef]::f::<3: usize>". NULL if the text has no such hash or escape; else for
 * g_free(). */
char *rust_name(const char *text);
