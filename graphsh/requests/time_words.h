/* Where a request's time went, in words. */
#pragma once

#include "graphsh/requests/time_shares.h"

/* "Of 52.1 ms, 96% was spent asleep in gunicorn (clock_nanosleep in time_sleep)." The caller frees
 * it. */
char *time_words_sentence(const TimeShares *shares);

/* Appends what a share's state and call do not tell, such as "held by flush" or "for a reply
 * from 127.0.0.1:6379", if there is anything. */
void time_words_append_reason(const TimeShares *shares, const TimeShare *share, GString *text);

/* Appends where a share passed, such as "in fdatasync under flush", in words that name no thread.
 */
void time_words_append_place(const TimeShares *shares, const TimeShare *share, GString *text);
/* Appends `before` and the function's short name, unless that is NO_ID. */
void time_words_append_function(const CallTree *tree, const char *before, TreeFunctionId function,
                                GString *text);
/* "asleep in": a program's name follows. */
const char *time_words_state(CriticalState state);
