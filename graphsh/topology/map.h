/* A system's nodes and what passes between them, with figures. It borrows nothing from the traces
 * that it was measured on. */
#pragma once

#include "graphsh/model/tree.h"

typedef enum { PART_NODE, PART_EDGE, PART_CREATION, PART_KINDS } PartKind;

typedef enum {
    FIGURE_INSTANCES,
    FIGURE_ALIVE,
    FIGURE_CONNECTIONS, /* of an untraced peer */
    FIGURE_CPU,
    FIGURE_WAIT,
    FIGURE_WEIGHT, /* by --by */
    FIGURE_MESSAGES,
    FIGURE_BYTES,
    FIGURE_WAKEUPS,
    FIGURE_CREATED,
    FIGURE_KINDS
} Figure;

#define FIGURE_UNKNOWN UINT64_MAX

typedef struct {
    PartKind part;
    const char *field; /* in JSON */
    const char *title; /* for people */
    const char *unit;  /* as in SampleUnit */
    int exponent;      /* its values count steps of 10^exponent, as those of costs do */
} FigureInfo;

typedef uint32_t PartId; /* among those of its kind */

typedef struct {
    uint64_t figures[FIGURE_KINDS]; /* unknown where they belong to another kind of part */

    /* Of a node. */
    const char *name, *program, *host;
    uint64_t key;       /* the same in another run */
    uint64_t loose_key; /* an untraced peer's, which holds even if its port or path has changed */
    const char *generic_name; /* its name without those; NULL for a traced node */
    const char *process;      /* the name of its processes' first threads; NULL if it is in none */
    bool lacks_cpu;           /* some thread of it gave no last reading */
    bool is_untraced;
    bool is_unpaired; /* such a peer, which may be traced after all behind address translation */
    bool is_client;   /* an untraced peer that spoke first */
    bool is_outside;  /* the graph has none of it, and it is here as the far end of an edge */

    /* Of an edge or a creation. */
    PartId from, to;
    uint32_t channels;     /* a bit for each ChannelKind */
    uint64_t inferred;     /* messages and wake-ups whose other end is only the likeliest */
    uint64_t unread_bytes; /* sent to a traced node, and taken by no recorded read */
    uint64_t by_reads;     /* messages that are counted as reads, since no send was recorded */
} MapPart;

typedef struct {
    GArray *parts[PART_KINDS];
    FigureInfo figures[FIGURE_KINDS];
    bool is_supplied[FIGURE_KINDS];
    PartId *node_of_thread; /* by TreeThreadId, or NO_ID; NULL unless it is of one measurement */
    GPtrArray *notes;       /* sentences on what the figures lack */
    GHashTable *pairs[PART_KINDS];
    GHashTable *names;
    GStringChunk *strings;
} Map;

Map *map_new(void);
void map_free(Map *map);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Map, map_free)

/* Valid until another part of that kind is added. */
static inline MapPart *map_part(const Map *map, PartKind kind, PartId id)
{
    return &g_array_index(map->parts[kind], MapPart, id);
}

/* Whether JSON has a field for it, even if only for null. */
static inline bool map_reports(const Map *map, PartKind kind, Figure figure)
{
    return map->figures[figure].part == kind &&
           (figure != FIGURE_WEIGHT || map->is_supplied[figure]);
}

/* Whether the truth may be more than the figure. `id` is of the figure's kind. */
static inline bool map_is_lower_bound(const Map *map, PartId id, Figure figure)
{
    return figure == FIGURE_CPU && map_part(map, PART_NODE, id)->lacks_cpu &&
           map_part(map, PART_NODE, id)->figures[figure] != FIGURE_UNKNOWN;
}

/* Copies its strings, and numbers its name if that is taken. Its figures are unknown. */
PartId map_add_node(Map *map, const MapPart *node);
void map_rename(Map *map, PartId node, const char *name);
/* The edge or creation between two nodes. A new one has 0 for each figure that is supplied. */
PartId map_join(Map *map, PartKind kind, PartId from, PartId to);
/* The same if it exists, or else NO_ID. */
PartId map_find(const Map *map, PartKind kind, PartId from, PartId to);
/* Sorts edges and creations by their ends. Their ids change. */
void map_sort(Map *map);

const char *map_keep(Map *map, const char *text);
/* Adds a note, unless it is there. */
void map_note(Map *map, const char *sentence);
/* "tcp, pipe". The caller frees it. */
char *map_list_channels(const MapPart *edge);
