/* A reader of another tool's stacks, and what it works with. A new format is an Importer, and a row
 * in formats.c. */
#pragma once

#include "graphsh/import/backtrace.h"
#include "graphsh/import/lines.h"
#include "graphsh/model/builder.h"

/* One file being read. The first failure is kept, and makes all that follows do nothing. */
typedef struct {
    const char *path;
    const char *event; /* the kind of sample asked for, or NULL */
    TreeBuilder *builder;
    GPtrArray *warnings;
    Symbols *symbols;
    Lines lines;
    bool is_format_guessed; /* and not named with --format */

    /* The stack being read. */
    GArray *frames; /* of TextFrame, innermost first */
    bool ended_early;
    bool is_closed;  /* a frame came out of order, so later ones are not its own */
    uint32_t source; /* as in Lines, of its first frame */
    const TextSymbol *first_at_address; /* see input_note_inlining() */

    /* An unwinder may stop early without a word. Where the reader says so, a stack is cut if it
     * does not reach its thread's start, as an earlier one did. */
    bool may_cut_silently;
    GHashTable *started; /* the TreeThreadIds with such a stack */

    bool paths_have_call_sites; /* which then tell their frames apart, as for other stacks */

    GHashTable *threads; /* see input_thread() */
    uint64_t stacks, complaints;
    GError *failure;
} Input;

typedef struct {
    const char *name;   /* for --format */
    const char *advice; /* for a file without stacks */
    bool has_events;
    /* Whether a line is of this format alone. May be NULL. */
    bool (*claims)(const char *line);
    void (*read)(Input *input);
} Importer;

extern const Importer gdb_importer, lldb_importer, eu_stack_importer, coredumpctl_importer,
    sanitizer_importer, perf_importer, bpftrace_importer, strace_importer, jstack_importer,
    jcmd_json_importer, go_importer, folded_importer, pprof_importer;

/* How far one line suggests folded stacks, which have no marker of their own. */
typedef enum { FOLDED_NOT, FOLDED_PERHAPS, FOLDED_STACK } FoldedLikeness;
FoldedLikeness folded_likeness(const char *line);

bool pprof_begins(Span head);

Input input_open(const char *path, Stream *stream, TreeBuilder *builder, GPtrArray *warnings);
void input_close(Input *input);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Input, input_close)

/* The next line that is not blank, past its indentation; NULL at the end and after a failure. */
const char *input_next_line(Input *input);

/* Messages get the file's name put before them. Returns false. */
bool input_fail(Input *input, const char *format, ...) G_GNUC_PRINTF(2, 3);
void input_note(Input *input, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Warns of a line. Past the first few, they are only counted. */
void input_complain(Input *input, uint64_t line, const char *problem);
void input_count_complaints(Input *input);

#define BAD_FRAME "cannot read this frame; its stack is cut here"

/* Warns of the current line, and ends the stack before it. */
void input_bad_frame(Input *input);

/* Adds a frame outside the others, unless the stack has ended early. */
void input_add_frame(Input *input, const TextFrame *frame);

/* The same for a frame of the current line, unless another of a log's processes wrote that. */
void input_add_logged_frame(Input *input, const TextFrame *frame);

/* The same for a numbered one from `line`. It is left out, with a warning, unless it is next. */
void input_add_numbered_frame(Input *input, const TextFrame *frame, uint64_t number, uint64_t line);

/* Warns of a numbered line that cannot be read. It cuts the stack only if it was next; with any
 * other number it is more likely the program's output. */
void input_bad_numbered_frame(Input *input, uint64_t number, uint64_t line);

/* For tools that give a function and those inlined in it one address: marks the last frame as
 * inlined if `caller`, which is about to be added, shows that it is. */
void input_note_inlining(Input *input, const TextFrame *caller);

/* The outermost frame so far, or NULL. */
TextFrame *input_last_frame(Input *input);

/* Adds the stack to the tree, and begins another. Fills in `frame` and `call`, and `input_frames`
 * if that is 0. */
void input_add_stack(Input *input, Evidence evidence);
void input_drop_stack(Input *input);

/* Adds a stack, if it has frames, as one sample of where a thread stood. */
void input_add_dumped_stack(Input *input, const char *key, const TreeThread *thread);

/* The same for a thread whose key is unique only within its process. A log may hold several. */
void input_add_logged_stack(Input *input, const char *key, const TreeThread *thread);

/* Likewise, but the thread is added even if the stack has no frames. */
void input_add_logged_thread(Input *input, const char *key, const TreeThread *thread);

/* Adds a stack as a path with this weight. */
void input_add_path(Input *input, TreeThreadId thread, uint64_t weight);

/* The file's thread with this key, which is added to the tree or renamed as need be. */
TreeThreadId input_thread(Input *input, const char *key, const TreeThread *thread);
