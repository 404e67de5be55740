/* Numbers as people type them, with units: "5ms", "4 kB", "2e-9". */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef enum { DIMENSION_COUNT, DIMENSION_TIME, DIMENSION_BYTES } Dimension;

/* Reads the number, 0 or more, that `text` begins with, and points *rest past it and any blanks.
 * What could be read in two ways, such as "1,500", is an error. */
bool amount_read_number(const char *text, double *value, const char **rest, GError **error);
/* Reads all of `text`, in ones, nanoseconds or bytes. Without a unit, it is in those. */
bool amount_read(const char *text, Dimension dimension, double *value, GError **error);
/* The size of a unit in the same terms. */
bool amount_find_unit(const char *name, Dimension dimension, double *size, GError **error);

/* To AMOUNT_DIGITS significant digits, so that three tenths are 0.3. */
enum { AMOUNT_DIGITS = 14 };
double amount_round(double value);
/* So many steps of 10^exponent. */
double amount_of_steps(double steps, int exponent);
/* The decimal places that those digits take, or 0. */
int amount_decimals(double value);
