/* Holds transfers' bytes until they are framed. They lie one after another in large blocks, in the
 * order in which they are also read, so that the processor can fetch them ahead. A buffer for each
 * transfer would cost more in cache misses than framing does. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct PieceBlock PieceBlock;

/* Both begin as zeros. */
typedef struct {
    PieceBlock *current;
    GSList *spare;
    guint spare_count;
} PieceStore;

typedef struct {
    PieceBlock *block; /* NULL while it is empty */
    uint8_t *bytes;
    size_t size;
} StoredPieces;

/* Drop all pieces first. */
void piece_store_clear(PieceStore *store);

/* Returns the place of `size` more bytes at their end. They may move, and then leave no copy. */
uint8_t *piece_store_extend(PieceStore *store, StoredPieces *pieces, size_t size);
void piece_store_drop(PieceStore *store, StoredPieces *pieces);
