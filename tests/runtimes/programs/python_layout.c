/* Compiled against an interpreter's own headers. Exits with 1 unless cpython.h agrees with them. */
#define Py_BUILD_CORE
#include <Python.h>

#include "internal/pycore_dict.h"
#include "internal/pycore_frame.h"
#include "internal/pycore_runtime.h"
#include "preload/cpython.h"
#if PY_MINOR_VERSION >= 14
#include "internal/pycore_interpframe.h"
#endif

static int faults;

static void expect(size_t ours, size_t theirs, const char *what)
{
    if (ours != theirs)
        faults += printf("%s is at %zu, not %zu\n", what, theirs, ours) > 0;
}

#define EXPECT(ours, type, field) expect(ours, offsetof(type, field), #field)

static void check_frames(const CPythonLayout *layout)
{
#if PY_MINOR_VERSION < 13
    EXPECT(layout->thread_frame, PyThreadState, cframe);
    EXPECT(layout->cframe_current, _PyCFrame, current_frame);
    EXPECT(layout->cframe_previous, _PyCFrame, previous);
    EXPECT(layout->frame_code, _PyInterpreterFrame, f_code);
    EXPECT(PY_FRAME_INSTRUCTION, _PyInterpreterFrame, prev_instr);
    EXPECT(layout->runtime_interpreters, _PyRuntimeState, interpreters.head);
    EXPECT(layout->interpreter_threads, PyInterpreterState, threads.head);
#else
    EXPECT(layout->thread_frame, PyThreadState, current_frame);
    EXPECT(layout->frame_code, _PyInterpreterFrame, f_executable);
    EXPECT(PY_FRAME_INSTRUCTION, _PyInterpreterFrame, instr_ptr);
    EXPECT(layout->runtime_interpreters, _Py_DebugOffsets, runtime_state.interpreters_head);
    EXPECT(layout->interpreter_threads, _Py_DebugOffsets, interpreter_state.threads_head);
#endif
    EXPECT(layout->thread_id, PyThreadState, thread_id);
    EXPECT(PY_THREAD_NEXT, PyThreadState, next);
    EXPECT(layout->frame_previous, _PyInterpreterFrame, previous);
    EXPECT(layout->frame_globals, _PyInterpreterFrame, f_globals);
    EXPECT(layout->frame_owner, _PyInterpreterFrame, owner);
#if PY_MINOR_VERSION == 11
    EXPECT(PY_FRAME_STACK_TOP, _PyInterpreterFrame, stacktop);
#elif PY_MINOR_VERSION < 14
    expect(PY_OWNER_OF_ENTRY_FRAME, FRAME_OWNED_BY_CSTACK, "an entry frame's owner");
#else
    expect(PY_OWNER_OF_ENTRY_FRAME, FRAME_OWNED_BY_INTERPRETER, "an entry frame's owner");
    expect(PY_UNCOUNTED_REFERENCE, Py_TAG_REFCNT, "a reference's tag");
    EXPECT(PY_OBJECT_COUNT_BYTES, PyObject, ob_flags);
#endif
}

static void check_objects(const CPythonLayout *layout)
{
    EXPECT(layout->code_first_line, PyCodeObject, co_firstlineno);
    EXPECT(layout->code_first_traceable, PyCodeObject, _co_firsttraceable);
    EXPECT(PY_CODE_FILE, PyCodeObject, co_filename);
    EXPECT(PY_CODE_NAME, PyCodeObject, co_name);
    EXPECT(PY_CODE_QUALIFIED_NAME, PyCodeObject, co_qualname);
    EXPECT(PY_CODE_LINES, PyCodeObject, co_linetable);
    EXPECT(PY_STR_HASH, PyASCIIObject, hash);
    EXPECT(PY_STR_STATE, PyASCIIObject, state);
    EXPECT(PY_DICT_KEYS, PyDictObject, ma_keys);
    EXPECT(PY_KEYS_INDEX_BITS, PyDictKeysObject, dk_log2_index_bytes);
    EXPECT(PY_KEYS_KIND, PyDictKeysObject, dk_kind);
    EXPECT(PY_BYTES_DATA, PyBytesObject, ob_sval);
    EXPECT(PY_TYPE_BASIC_SIZE, PyTypeObject, tp_basicsize);
    EXPECT(PY_KEYS_INDICES, PyDictKeysObject, dk_indices);
    expect(layout->ascii_text, sizeof(PyASCIIObject), "ASCII text");
    expect(layout->compact_text, sizeof(PyCompactUnicodeObject), "other text");
}

int main(void)
{
    const CPythonLayout *layout =
        cpython_layout(PY_VERSION_HEX, offsetof(PyCodeObject, co_code_adaptive));
    if (!layout)
        return 1;
    check_frames(layout);
    check_objects(layout);
    return faults > 0;
}
