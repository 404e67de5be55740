/* Prints info_json.c's reports for people, on stdout. */
#pragma once

#include <jansson.h>

void info_print_trace(const json_t *report);
void info_print_call(const json_t *call);
void info_print_message(const json_t *message);
void info_print_sample(const json_t *sample);
