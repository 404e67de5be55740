#include "preload/environment.h"

#include "preload/kernel.h"
#include "preload/real.h"
#include "preload/sandbox.h"
#include "preload/text.h"

#define PRELOAD "LD_PRELOAD="
#define SOCKET SOCKET_VARIABLE "="

enum { HEX_DIGITS = 16, SUFFIX_BYTES = 2 * (1 + HEX_DIGITS), BANS_BYTES = 2 };

extern void *__libc_stack_end;

LaunchInfo launch_info;

static size_t count_variables(char *const *environment)
{
    size_t count = 0;
    while (environment && environment[count])
        count++;
    return count;
}

/* Of several with one name, the loader heeds the last. */
static char *const *find_entry(char *const *environment, const char *name_equals)
{
    for (size_t i = count_variables(environment); i-- > 0;)
        if (text_after(environment[i], name_equals))
            return &environment[i];
    return NULL;
}

const char *environment_find(char *const *environment, const char *name_equals)
{
    char *const *entry = find_entry(environment, name_equals);
    return entry ? text_after(*entry, name_equals) : NULL;
}

static void remove_entry(char **entry)
{
    for (; *entry; entry++)
        entry[0] = entry[1];
}

static uint64_t read_hex(const char *digits)
{
    uint64_t value = 0;
    for (int i = 0; i < HEX_DIGITS; i++)
        value = value << 4 | (uint8_t)(digits[i] <= '9' ? digits[i] - '0' : digits[i] - 'a' + 10);
    return value;
}

static void read_socket_value(const char *value)
{
    size_t length = text_length(value);
    if (length > SUFFIX_BYTES + BANS_BYTES && value[length - BANS_BYTES] == '!' &&
        value[length - BANS_BYTES - SUFFIX_BYTES] == '#') {
        sandbox_inherit_bans((unsigned)(value[length - 1] - '0'));
        length -= BANS_BYTES;
    }
    if (length > SUFFIX_BYTES && value[length - SUFFIX_BYTES] == '#' &&
        value[length - SUFFIX_BYTES / 2] == '#') {
        launch_info.birth = read_hex(value + length - HEX_DIGITS);
        length -= SUFFIX_BYTES;
        launch_info.key = read_hex(value + length + 1);
    }
    if (length < sizeof launch_info.address)
        bytes_copy(launch_info.address, value, length);
}

static bool ends_item(char letter)
{
    return letter == ':' || letter == ' ' || letter == '\0';
}

/* Takes the shim out of a list of libraries, and returns whether the program has a list of its own,
 * be that empty. */
static bool strip_shim(char *list, const char *shim_name)
{
    if (text_equal(list, shim_name))
        return false;
    for (char *item = list; *item; item++) {
        const char *end = item == list || ends_item(item[-1]) ? text_after(item, shim_name) : NULL;
        if (end && ends_item(*end)) {
            text_append(*end || item == list ? item : item - 1, *end ? end + 1 : end);
            break;
        }
    }
    return true;
}

static void hide_preload(char **environment, const char *shim_name)
{
    char **entry = (char **)find_entry(environment, PRELOAD);
    if (!entry)
        return;
    bool repeats_an_earlier = false;
    for (char **earlier = environment; earlier < entry; earlier++)
        repeats_an_earlier |= text_after(*earlier, PRELOAD) != NULL;
    if (repeats_an_earlier || !strip_shim(*entry + text_length(PRELOAD), shim_name))
        remove_entry(entry);
}

/* The program may change its directory before it launches another. */
static void note_shim_path(const char *name)
{
    char *end = launch_info.shim_path;
    const size_t room = sizeof launch_info.shim_path - text_length(name) - 2;
    if (room > sizeof launch_info.shim_path)
        return;
    if (name[0] != '/' && KERNEL(getcwd, end, room) > 0)
        end = text_append(end + text_length(end), "/");
    text_append(end, name);
}

bool environment_accept(void)
{
    /* libc has not set `environ` yet. It will point at this array, which follows argc and argv. */
    long *start = __libc_stack_end;
    char **environment = (char **)(start + 1 + start[0] + 1);
    char **entry = (char **)find_entry(environment, SOCKET);
    if (!entry)
        return false;
    const char *shim_name = real_shim_module()->l_name;
    const size_t count = count_variables(environment);
    read_socket_value(*entry + text_length(SOCKET));
    note_shim_path(shim_name);
    remove_entry(entry);
    hide_preload(environment, shim_name);
    /* Some runtimes look for the auxiliary vector just past the array's end. */
    if (count_variables(environment) == count - 2)
        environment[count - 1] = (char *)AT_IGNORE;
    return launch_info.address[0] != '\0';
}

void environment_adopt(const char *socket_value, const char *shim_path)
{
    for (size_t i = 0; i < sizeof launch_info.address; i++)
        launch_info.address[i] = '\0';
    read_socket_value(socket_value);
    text_append(launch_info.shim_path, shim_path);
}

static char *append_hex(char *to, uint64_t value)
{
    *to++ = '#';
    for (int i = HEX_DIGITS; i-- > 0;)
        *to++ = "0123456789abcdef"[value >> (4 * i) & 15];
    *to = '\0';
    return to;
}

char *environment_socket_value(char *to, uint64_t birth)
{
    to = append_hex(append_hex(text_append(to, launch_info.address), launch_info.key), birth);
    const unsigned bans = sandbox_bans();
    return bans ? text_append(to, (const char[]){'!', (char)('0' + bans), '\0'}) : to;
}

bool environment_is_extended(char *const *environment)
{
    const size_t count = count_variables(environment);
    /* Nothing else keeps its next-to-last string just past the array. */
    return count >= 2 && environment[count - 2] == (const char *)(environment + count + 1) &&
           text_after(environment[count - 1], SOCKET);
}

size_t environment_extended_bytes(char *const *environment)
{
    const char *own = environment_find(environment, PRELOAD);
    return (count_variables(environment) + 3) * sizeof(char *) + sizeof PRELOAD +
           text_length(launch_info.shim_path) + (own ? 1 + text_length(own) : 0) + sizeof SOCKET +
           SOCKET_VALUE_BYTES;
}

/* The program's own LD_PRELOAD stays where it is, so it is exactly restored when ours goes. */
char **environment_extend(char *const *environment, uint64_t birth, void *room)
{
    const char *own = environment_find(environment, PRELOAD);
    const size_t count = count_variables(environment);
    char **extended = room;
    bytes_copy(extended, environment, count * sizeof *extended);
    char *end = extended[count] = (char *)(extended + count + 3);
    end = text_append(text_append(end, PRELOAD), launch_info.shim_path);
    if (own)
        end = text_append(text_append(end, ":"), own);
    extended[count + 1] = end + 1;
    environment_socket_value(text_append(end + 1, SOCKET), birth);
    extended[count + 2] = NULL;
    return extended;
}
