/* Stacks in text that graphsh does not read. Knowing them keeps a refusal from misleading. */
#pragma once

/* What a line shows its file to be, as a phrase for a message; or NULL. */
const char *unread_format_of(const char *line);
