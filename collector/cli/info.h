/* `heddle info [--calls] [--json] FILE`: what a trace holds. */
#pragma once

/* argv[0] is "info". Returns the exit status: 0, even for an incomplete trace, or 125. */
int info_main(int argc, char **argv);
