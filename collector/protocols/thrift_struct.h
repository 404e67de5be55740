/* Finds the end of a Thrift struct, which only a walk through its fields can tell. Strings, and
 * containers whose elements have a fixed size, are skipped unseen. */
#pragma once

#include "collector/protocols/header_cursor.h"

/* As in Thrift's own libraries. */
enum { MAX_THRIFT_DEPTH = 64 };

/* A struct or a container that has begun. */
typedef struct {
    uint32_t left;    /* of a container: its elements, or its keys and values */
    uint8_t types[2]; /* of those, by whether `left` is odd */
    bool is_struct;
} ThriftLevel;

typedef struct {
    bool is_compact;
    uint8_t depth; /* 0 once the struct has ended */
    ThriftLevel levels[MAX_THRIFT_DEPTH];
} ThriftWalk;

/* Reads the header of a struct's first field. Returns whether there is one with an id other than 0.
 */
bool thrift_first_field_has_id(HeaderCursor *cursor, bool is_compact);

void thrift_walk_begin(ThriftWalk *walk, bool is_compact);

/* Returns what a framer's step does. */
int64_t thrift_walk_step(ThriftWalk *walk, const FrameInput *input);
