/* The two variables that bring the shim into a program: taken out as it starts, and put back for
 * each program that it launches. */
#pragma once

#include "preload/executable.h"
#include "preload/state.h"

#pragma GCC visibility push(hidden)

typedef struct {
    char address[sizeof((struct sockaddr_un){0}.sun_path)];
    uint64_t key, birth;
    char shim_path[PAGE_BYTES];
    FileIdentity loader; /* noted before the program can change its root */
} LaunchInfo;

extern LaunchInfo launch_info;

/* Fills `launch_info` and hides the variables. False if the program was given none. */
bool environment_accept(void);

/* Fills `launch_info` for a program that was started without one. */
void environment_adopt(const char *socket_value, const char *shim_path);

/* The value of the last variable that begins with `name_equals`, or NULL. */
const char *environment_find(char *const *environment, const char *name_equals);

enum { SOCKET_VALUE_BYTES = sizeof launch_info.address + 2 * sizeof "#0123456789abcdef" + 2 };

/* Writes SOCKET_VARIABLE's value for a launch, and returns its end. */
char *environment_socket_value(char *to, uint64_t birth);

/* Whether `environment` came from environment_extend. */
bool environment_is_extended(char *const *environment);

/* A copy of `environment` with the two variables, in `room` of the size that the first gives. */
size_t environment_extended_bytes(char *const *environment);
char **environment_extend(char *const *environment, uint64_t birth, void *room);

#pragma GCC visibility pop
