/* The field numbers of pprof's profile.proto, for its reader and its writer. A string is always an
 * index into the string table, whose first entry is "". Ids count from 1, and 0 means none. */
#pragma once

/* A field begins with the varint NUMBER << 3 | WireType. */
typedef enum {
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_BYTES = 2, /* a string, a message, or packed numbers */
    WIRE_FIXED32 = 5,
} WireType;

enum {
    PPROF_PROFILE_SAMPLE_TYPE = 1, /* a value type for each of a sample's values */
    PPROF_PROFILE_SAMPLE = 2,
    PPROF_PROFILE_MAPPING = 3,
    PPROF_PROFILE_LOCATION = 4,
    PPROF_PROFILE_FUNCTION = 5,
    PPROF_PROFILE_STRING_TABLE = 6,
    PPROF_PROFILE_DEFAULT_SAMPLE_TYPE = 14, /* a string; without it, the last type is the default */
};

enum {
    PPROF_VALUE_TYPE_TYPE = 1,
    PPROF_VALUE_TYPE_UNIT = 2,
};

enum {
    PPROF_SAMPLE_LOCATION_ID = 1, /* innermost first */
    PPROF_SAMPLE_VALUE = 2,
    PPROF_SAMPLE_LABEL = 3,
};

enum {
    PPROF_LABEL_KEY = 1,
    PPROF_LABEL_STR = 2,
};

enum {
    PPROF_MAPPING_ID = 1,
    PPROF_MAPPING_FILENAME = 5,
    PPROF_MAPPING_BUILD_ID = 6,
    PPROF_MAPPING_HAS_FUNCTIONS = 7,
};

enum {
    PPROF_LOCATION_ID = 1,
    PPROF_LOCATION_MAPPING_ID = 2,
    PPROF_LOCATION_LINE = 4, /* innermost first: all but the last are inlined in the next */
};

enum {
    PPROF_LINE_FUNCTION_ID = 1,
    PPROF_LINE_LINE = 2,
};

enum {
    PPROF_FUNCTION_ID = 1,
    PPROF_FUNCTION_NAME = 2,
    PPROF_FUNCTION_SYSTEM_NAME = 3,
    PPROF_FUNCTION_FILENAME = 4,
};
