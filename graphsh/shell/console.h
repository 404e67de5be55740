/* Shares the terminal among a command's output, its notes, the progress line and the pager. Away
 * from a terminal it does nothing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* From here on, slow work shows a progress line that begins with `title`, output of more than a
 * screen goes to the pager, and SIGINT tidies the terminal before it ends the process. Of
 * nested calls, only the outermost counts. */
void console_begin(const char *title);
/* Does not return if SIGINT has come. After it, the pager handles SIGINT. */
void console_end_work(void);
/* Waits until the user has left the pager. */
void console_end(void);

/* Writes a line to stderr, once the pager is out of the way. */
void console_note(const char *line);
/* Stops showing progress, so that the caller can write to the terminal directly. */
void console_make_way(void);
/* After work that was cut short, and may have left its progress line. */
void console_clear_line(void);

/* The width of the terminal that stdout goes to, or 0 if it goes anywhere else. */
size_t console_width(void);
/* Whether stdout goes to a pager that the user has left. */
bool console_is_closed(void);
/* Whether STDOUT_FILENO or STDERR_FILENO is a terminal on which the user wants colour. */
bool console_has_colour(int descriptor);
