/* The daemon's answers to `heddle ctl`. */
#pragma once

#include "collector/daemon/reservations.h"

/* Carries out the request, and replies on `socket`. */
void requests_answer(Archive *archive, Reservations *reservations, int socket, uid_t asker,
                     const char *text, size_t size);
