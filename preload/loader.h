/* What the dynamic loader will make of a launch, whatever the program is. */
#pragma once

#include "preload/layout.h"

#include <stdbool.h>

/* Whether a program with this environment would run, and its loader could map the shim. */
Verdict loader_verdict(char *const *environment, const char *shim_path);

/* For the loader run as a command: the program that it would run, or NULL if it would run none. */
const char *loader_program(char *const *arguments);

/* The same for a script, launched with `arguments`, whose "#!" line has the loader and `option`. */
const char *loader_program_of_script(char *option, char *const *arguments);
