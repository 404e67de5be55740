/* Writes a command that has succeeded into the journal. */
#pragma once

#include "graphsh/shell/command.h"

/* It replaces the commands that it ran itself, which begin at `start`. `redirection` is the last
 * two words, or NULL. */
void journaling_add(Shell *shell, size_t start, const Command *command, const Arguments *arguments,
                    const Word *redirection);
