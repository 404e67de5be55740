/* What slow requests do that typical ones do not, in words. The caller frees every result. */
#pragma once

#include "graphsh/requests/slow_causes.h"

/* One sentence, also where the requests are too few or none is slow. */
char *slow_words_sentence(Context *context, const SlowReport *report);

/* "asleep in gunicorn (in clock_nanosleep under time_sleep)", "GET to 127.0.0.1:6379 from gunicorn"
 */
char *slow_words_measure(const Measure *measure);
