/* The process that owns ptrace. It knows addresses, and nothing of names or traces. */
#pragma once

/* It is heddle's own file, run under this name. */
#define KEEPER_NAME "trap-keeper"

/* Returns once heddle has closed its socket, or died, and everything has been let go. */
int keeper_main(void);
