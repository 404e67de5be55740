#include "collector/daemon/control.h"

#include "collector/os/message.h"

json_t *control_text(const char *text)
{
    g_autofree char *shown = text ? g_utf8_make_valid(text, -1) : NULL;
    return shown ? json_string(shown) : json_null();
}

bool control_send(int socket, const json_t *message, int fd)
{
    g_autofree char *text = json_dumps(message, JSON_COMPACT);
    return message_send(socket, text, strlen(text), fd);
}
