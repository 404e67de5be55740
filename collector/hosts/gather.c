/* `heddle gather`: reads its options, prepares its folder and reports the outcome. */
#include "collector/hosts/collect.h"
#include "collector/hosts/commands.h"
#include "collector/hosts/reserve.h"
#include "collector/os/say.h"
#include "collector/os/seconds.h"
#include "common/fail.h"
#include "common/plural.h"

#include <errno.h>
#include <unistd.h>

/* By default sshd begins to refuse connections when ten have yet to log in, also on a jump host. */
enum { DEFAULT_FANOUT = 8, MAX_COUNT = 100000 };

/* The command line as it was typed. */
typedef struct {
    GStrv hosts, more_hosts;
    char *count, *wait, *duration, *folder, *ssh_config, *remote_heddle, *fanout;
    gboolean keep;
} Arguments;

static void arguments_clear(Arguments *given)
{
    g_strfreev(given->hosts);
    g_strfreev(given->more_hosts);
    char *texts[] = {given->count,      given->wait,          given->duration, given->folder,
                     given->ssh_config, given->remote_heddle, given->fanout};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Arguments, arguments_clear)

static bool parse(Arguments *given, int argc, char **argv, GError **error)
{
    /* GLib converts other strings from the locale's encoding, which Heddle does not set. */
    const GOptionArg text = G_OPTION_ARG_FILENAME, texts = G_OPTION_ARG_FILENAME_ARRAY;
    const GOptionEntry entries[] = {
        {"host", 0, 0, texts, &given->hosts,
         "an ssh host name, with its daemon's socket (" DEFAULT_DAEMON_SOCKET ")", "HOST[:SOCKET]"},
        {"hosts", 0, 0, text, &given->count, "any N of those that heddle hosts lists", "N"},
        {"wait", 0, 0, text, &given->wait,
         "keep trying this long for hosts that are busy or unreachable", "SECONDS"},
        {"duration", 0, 0, text, &given->duration, "record for this long", "SECONDS"},
        {"output", 'o', 0, text, &given->folder, "the folder for the traces", "DIR"},
        {"keep", 0, 0, G_OPTION_ARG_NONE, &given->keep, "leave each trace on its host too", NULL},
        {"ssh-config", 'F', 0, text, &given->ssh_config,
         "use this ssh configuration file, as with ssh -F", "FILE"},
        {"remote-heddle", 0, 0, text, &given->remote_heddle,
         "how to run heddle on a host, such as 'sudo heddle'", "COMMAND"},
        {"fanout", 0, 0, text, &given->fanout, "log in to this many hosts at a time (8)", "N"},
        {G_OPTION_REMAINING, 0, 0, texts, &given->more_hosts, NULL, NULL},
        {0}};
    g_autoptr(GOptionContext) context =
        g_option_context_new("(--host HOST[:SOCKET]... | --hosts N) --duration SECONDS -o DIR");
    g_set_prgname("heddle gather");
    g_option_context_set_summary(
        context, "Reserves the daemons of several hosts through ssh, records them together, and\n"
                 "fetches their traces. It exits with 1 if only some of the traces arrived.");
    g_option_context_add_main_entries(context, entries, NULL);
    if (!g_option_context_parse(context, &argc, &argv, error))
        return false;
    if (!given->hosts == !given->count || (given->more_hosts && !given->hosts))
        return fail(error,
                    "gather takes either --host NAME... or --hosts N; see heddle gather --help");
    if (!given->duration || !given->folder)
        return fail(error, "gather needs --duration SECONDS and -o DIR; see heddle gather --help");
    if (given->ssh_config && !g_str_equal(given->ssh_config, "none") &&
        access(given->ssh_config, R_OK) != 0)
        return fail(error, "cannot read %s: %s", given->ssh_config, g_strerror(errno));
    return true;
}

/* These two leave the default if the option was not given. */
static bool read_count(const char *option, const char *text, unsigned *count, GError **error)
{
    guint64 number = *count;
    if (text && !g_ascii_string_to_unsigned(text, 10, 1, MAX_COUNT, &number, NULL))
        return fail(error, "%s needs a whole number from 1 to %d, not '%s'", option, MAX_COUNT,
                    text);
    *count = (unsigned)number;
    return true;
}

static bool read_wait(const char *text, double *seconds, GError **error)
{
    return !text || g_str_equal(text, "0") || seconds_parse("--wait", text, seconds, error);
}

static bool add_hosts(GPtrArray *named, GStrv texts, GError **error)
{
    for (GStrv text = texts; text && *text; text++) {
        HostAddress *address = address_parse(*text, error);
        if (!address)
            return false;
        g_ptr_array_add(named, address);
    }
    return true;
}

static bool read_options(GatherOptions *options, const Arguments *given, GError **error)
{
    if (!add_hosts(options->named, given->hosts, error) ||
        !add_hosts(options->named, given->more_hosts, error))
        return false;
    options->wanted = options->named->len;
    options->fanout = DEFAULT_FANOUT;
    options->folder = given->folder;
    options->keeps_copies = given->keep;
    options->settings.ssh_config = given->ssh_config;
    options->settings.remote_heddle = given->remote_heddle ?: "heddle";
    return read_count("--hosts", given->count, &options->wanted, error) &&
           read_count("--fanout", given->fanout, &options->fanout, error) &&
           read_wait(given->wait, &options->wait_s, error) &&
           seconds_parse("--duration", given->duration, &options->duration_s, error);
}

/* Traces of another time would be loaded with the new ones. */
static bool prepare_folder(const char *path, GError **error)
{
    if (g_mkdir_with_parents(path, 0700) != 0 || access(path, R_OK | W_OK | X_OK) != 0)
        return fail(error, "cannot write in %s: %s", path, g_strerror(errno));
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));)
        if (g_str_has_suffix(name, ".heddle"))
            return fail(error, "%s already has traces, such as %s; give -o a new folder", path,
                        name);
    return true;
}

static char *describe_client(void)
{
    const char *job = g_getenv("SLURM_JOB_ID");
    g_autofree char *text =
        g_strdup_printf("%s@%s (pid %d%s%.20s)", g_get_user_name(), g_get_host_name(), getpid(),
                        job ? ", Slurm job " : "", job ?: "");
    return g_utf8_make_valid(text, -1);
}

static void print_graphsh_command(const char *folder)
{
    g_autofree char *path = g_strconcat(*folder == '-' ? "./" : "", folder, NULL);
    const bool is_plain = !path[strspn(path, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "/._+-")];
    g_autofree char *quoted = is_plain ? g_strdup(path) : g_shell_quote(path);
    say_answer("graphsh %s", quoted);
}

static int conclude(const Collection *collection, const GatherOptions *options)
{
    const bool is_whole = collection->lost->len == 0;
    g_ptr_array_add(collection->lost, NULL);
    g_autofree char *lost = g_strjoinv(", ", (char **)collection->lost->pdata);
    if (is_whole)
        say("gathered %u trace%s", collection->traces, plural(collection->traces));
    else
        say("gathered %u of %u trace%s; missing or incomplete: %s", collection->traces,
            options->wanted, plural(options->wanted), lost);
    if (collection->traces == 0)
        return EXIT_OWN_FAILURE;
    print_graphsh_command(options->folder);
    return is_whole ? 0 : EXIT_HOSTS_LOST;
}

static int gather(const GatherOptions *options)
{
    g_autoptr(GError) error = NULL;
    g_auto(Gathering) gathering = {0};
    gathering_init(&gathering, options);
    if (!reserve_hosts(&gathering, &error))
        return say_failure(error);
    const Collection collection = collect_traces(&gathering);
    const int status = conclude(&collection, options);
    g_ptr_array_unref(collection.lost);
    return status;
}

int gather_main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    g_auto(Arguments) given = {0};
    g_autoptr(GPtrArray) named = g_ptr_array_new_with_free_func((GDestroyNotify)address_free);
    g_autofree char *client = describe_client();
    GatherOptions options = {.named = named, .settings.client = client};
    if (!parse(&given, argc, argv, &error) || !read_options(&options, &given, &error))
        return say_failure(error);
    const bool is_new_folder = access(options.folder, F_OK) != 0;
    if (!prepare_folder(options.folder, &error))
        return say_failure(error);
    const int status = gather(&options);
    if (is_new_folder && status == EXIT_OWN_FAILURE)
        rmdir(options.folder);
    return status;
}
