/* Encodes protocol buffers. Each function appends to a message. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* With no field number, as in a packed list. */
void protobuf_add_varint(GString *message, uint64_t value);
void protobuf_add_number(GString *message, uint32_t field, uint64_t value);
void protobuf_add_fixed64(GString *message, uint32_t field, uint64_t value);
void protobuf_add_string(GString *message, uint32_t field, const char *text);
/* Adds a message or a packed list, and empties `inner` for the next. */
void protobuf_move(GString *message, uint32_t field, GString *inner);
