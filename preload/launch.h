/* Follows the program into the programs that it runs. */
#pragma once

/* Notes what must be known before the program can change its root or its user. */
void launch_start(void);
