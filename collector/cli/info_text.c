#include "collector/cli/info_text.h"

#include <glib.h>
#include <stdint.h>
#include <stdio.h>

/* Names come from the traced program, and must not drive the terminal or forge a line. */
static void print_safely(const char *before, const char *text)
{
    fputs(before, stdout);
    for (const char *at = text; *at; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        if (g_unichar_isprint(character))
            fwrite(at, 1, (size_t)(g_utf8_next_char(at) - at), stdout);
        else
            printf(character < 0x80 ? "\\x%02x" : "\\u%04x", character);
    }
}

static json_int_t number_in(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static double seconds_in(const json_t *object, const char *key)
{
    return (double)(uint64_t)number_in(object, key) / 1e9;
}

/* Prints nothing if the field is null or empty. */
static void print_text(const char *before, const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    if (text && *text)
        print_safely(before, text);
}

static void print_list(const char *before, const char *between, const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        print_safely(i ? between : before, json_string_value(json_array_get(list, i)));
}

static void print_totals(const json_t *report)
{
    printf("complete    %s", json_is_true(json_object_get(report, "complete")) ? "yes" : "no");
    print_text(": ", report, "damage");
    print_text("\nhost        ", report, "host");
    json_int_t began_s = number_in(report, "realtime_ns") / 1000000000;
    g_autoptr(GDateTime) began = began_s > 0 ? g_date_time_new_from_unix_utc(began_s) : NULL;
    g_autofree char *date = began ? g_date_time_format(began, "%F %T UTC") : NULL;
    if (date)
        printf("\nbegan       %s", date);
    printf("\nduration    %.3f s", seconds_in(report, "duration_ns"));
    if (number_in(report, "start_ns"))
        printf(", kept from %.3f s on", seconds_in(report, "start_ns"));
    print_list("\nwatched     ", ", ", json_object_get(report, "groups"));
    printf("\nevents      %lld\nlost        %lld\ncut stacks  %lld\nsize        %lld bytes",
           number_in(report, "events"), number_in(report, "lost"), number_in(report, "cut_stacks"),
           number_in(report, "bytes"));
    if (number_in(report, "events"))
        printf(", %.2f an event", json_real_value(json_object_get(report, "bytes_per_event")));
    printf("\nprocesses   %lld\nthreads     %lld\n", number_in(report, "processes"),
           number_in(report, "threads"));
}

static void print_sampling(const json_t *sampling)
{
    if (json_is_null(sampling))
        return;
    const json_int_t samples = number_in(sampling, "samples");
    printf("\nsamples     %lld at %lld Hz, of user time only: %.3f s", samples,
           number_in(sampling, "hz"), (double)samples * seconds_in(sampling, "period_ns"));
    if (number_in(sampling, "cpu_ns"))
        printf(" of %.3f s on a CPU", seconds_in(sampling, "cpu_ns"));
    printf("\n  lost      %lld\n  throttled %lld times\n", number_in(sampling, "lost"),
           number_in(sampling, "throttled"));
    printf("  cut       %lld, with %lld bytes of each stack copied\n",
           number_in(sampling, "cut_stacks"), number_in(sampling, "stack_bytes"));
    printf("  left out  %lld in Heddle's own code\n", number_in(sampling, "in_shim"));
    printf("  stand-ins %lld, as ::[unsampled], for threads that ended between samples\n",
           number_in(sampling, "stand_ins"));
}

void info_print_trace(const json_t *report)
{
    print_totals(report);
    print_sampling(json_object_get(report, "sampling"));
    size_t i;
    json_t *item;
    json_array_foreach(json_object_get(report, "images"), i, item)
    {
        printf("%s%12lld", i ? "" : "\n         pid  program\n", number_in(item, "pid"));
        print_text("  ", item, "program");
        print_text(" (", item, "origin");
        puts(")");
    }
    const char *name;
    if (number_in(report, "events"))
        puts("\n       calls  boundary");
    json_object_foreach(json_object_get(report, "boundaries"), name, item)
    {
        printf("%12lld", json_integer_value(item));
        print_safely("  ", name);
        putchar('\n');
    }
    json_array_foreach(json_object_get(report, "gaps"), i, item)
    {
        printf("%sgap from %.6f s to %.6f s: tid %lld lost %lld events\n", i ? "" : "\n",
               seconds_in(item, "start_ns"), seconds_in(item, "end_ns"), number_in(item, "tid"),
               number_in(item, "lost"));
    }
    json_array_foreach(json_object_get(report, "notes"), i, item)
    {
        print_text(i ? "" : "\n", item, "kind");
        printf(" at %.6f s", seconds_in(item, "time_ns"));
        print_text(": ", item, "text");
        putchar('\n');
    }
}

static void print_descriptor(const char *label, const json_t *descriptor)
{
    if (json_is_null(descriptor))
        return;
    printf(" %s=%lld", label, number_in(descriptor, "fd"));
    print_text("<", descriptor, "kind");
    print_text(" ", descriptor, "local");
    print_text(" to ", descriptor, "remote");
    putchar('>');
}

void info_print_call(const json_t *call)
{
    printf("%.9f %lld/%lld t%lld", seconds_in(call, "start_ns"), number_in(call, "pid"),
           number_in(call, "tid"), number_in(call, "thread"));
    print_text(" ", call, "name");
    print_text(" role=", call, "role");
    static const char *const WORDS[] = {"object", "argument", "output"};
    for (size_t i = 0; i < G_N_ELEMENTS(WORDS); i++)
        if (number_in(call, WORDS[i]))
            printf(" %s=%#llx", WORDS[i], (unsigned long long)number_in(call, WORDS[i]));
    print_descriptor("fd", json_object_get(call, "descriptor"));
    print_descriptor("new", json_object_get(call, "new_descriptor"));
    print_text(" peer=", call, "peer");
    if (json_is_integer(json_object_get(call, "result")))
        printf(" result=%lld", number_in(call, "result"));
    if (json_is_integer(json_object_get(call, "end_ns")))
        printf(" end=%.9f", seconds_in(call, "end_ns"));
    if (number_in(call, "messages"))
        printf(" messages=%lld", number_in(call, "messages"));
    print_list(" flags=", ",", json_object_get(call, "flags"));
    print_list(" | ", " > ", json_object_get(call, "stack"));
    putchar('\n');
}

void info_print_message(const json_t *message)
{
    printf("%.9f %lld/%lld", seconds_in(message, "start_ns"), number_in(message, "pid"),
           number_in(message, "tid"));
    static const char *const WORDS[] = {"direction", "protocol", "kind", "operation"};
    for (size_t i = 0; i < G_N_ELEMENTS(WORDS); i++)
        print_text(" ", message, WORDS[i]);
    print_text(" status=", message, "status");
    static const char *const NUMBERS[] = {"exchange", "bytes", "content"};
    for (size_t i = 0; i < G_N_ELEMENTS(NUMBERS); i++)
        if (json_is_integer(json_object_get(message, NUMBERS[i])))
            printf(" %s=%llu", NUMBERS[i], (unsigned long long)number_in(message, NUMBERS[i]));
    print_list(" flags=", ",", json_object_get(message, "flags"));
    print_descriptor("fd", json_object_get(message, "descriptor"));
    putchar('\n');
}

void info_print_sample(const json_t *sample)
{
    printf("%.9f %lld/%lld", seconds_in(sample, "time_ns"), number_in(sample, "pid"),
           number_in(sample, "tid"));
    print_list(" | ", " > ", json_object_get(sample, "stack"));
    putchar('\n');
}
