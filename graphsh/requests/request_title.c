#include "graphsh/requests/request_title.h"

#include "graphsh/format/label.h"

#include <inttypes.h>

/* Latencies that differ by more than this factor are not alike. */
enum { ALIKE_FACTOR = 2 };

static bool are_alike(uint64_t one_ns, uint64_t other_ns)
{
    return MAX(one_ns, other_ns) <= ALIKE_FACTOR * MIN(one_ns, other_ns);
}

static uint32_t count_alike(Context *context, const GArray *peers, RequestId id)
{
    const Requests *requests = context_requests(context);
    const Shapes *shapes = context_shapes(context);
    const uint64_t own_ns = request_latency_ns(requests_get(requests, id));
    uint32_t count = 0;
    FOR_EACH(RequestId, peer, peers) {
        const uint64_t other_ns = request_latency_ns(requests_get(requests, *peer));
        count += shapes_of(shapes, *peer) == shapes_of(shapes, id) && are_alike(own_ns, other_ns);
    }
    return count;
}

/* In an unknown protocol the peers may be of any operation, and only shapes tell those apart. */
static bool is_usual_for_its_shape(Context *context, const GArray *peers, RequestId id)
{
    const Request *request = requests_get(context_requests(context), id);
    if (request->operation)
        return false;
    g_autoptr(GArray) summaries = selection_summarise(context, peers);
    FOR_EACH(ShapeSummary, summary, summaries)
        if (summary->shape == shapes_of(context_shapes(context), id))
            return summary->count > 1 && are_alike(request_latency_ns(request), summary->p50_ns);
    return false;
}

static void append_comparison(Context *context, RequestId id, GString *title)
{
    const Requests *requests = context_requests(context);
    g_autoptr(GArray) peers = selection_of_peers(context, id);
    if (peers->len < 2)
        return;
    selection_sort_slowest_first(context, peers);
    const uint64_t own_ns = request_latency_ns(requests_get(requests, id));
    const uint64_t median_ns =
        request_latency_ns(requests_get(requests, g_array_index(peers, RequestId, peers->len / 2)));
    g_autofree char *median = label_duration(median_ns);
    if (g_array_index(peers, RequestId, 0) == id && own_ns > median_ns) {
        g_string_append_printf(title, ": the slowest of %u, whose median is %s", peers->len,
                               median);
    } else if (!are_alike(own_ns, median_ns) && !is_usual_for_its_shape(context, peers, id)) {
        g_string_append_printf(title, ": far %s than most of the %u, whose median is %s",
                               own_ns > median_ns ? "slower" : "quicker", peers->len, median);
    } else {
        const uint32_t alike = count_alike(context, peers, id);
        if (alike > 1)
            g_string_append_printf(title, ": %u of %u look like this", alike, peers->len);
        else
            g_string_append_printf(title, ": unlike the rest of the %u", peers->len);
    }
}

char *request_title(Context *context, RequestId id)
{
    const Request *request = requests_get(context_requests(context), id);
    g_autofree char *latency = label_duration(request_latency_ns(request));
    GString *title = g_string_new(request->operation);
    if (!request->operation)
        g_string_printf(title, "%" PRIu64 " B in, %" PRIu64 " B out", request->bytes_in,
                        request->bytes_out);
    g_string_append_printf(title, ", served in %s%s (request %u",
                           duration_bounds_words(request->bounds), latency, id);
    if (request->status)
        g_string_append_printf(title, ", status %s", request->status);
    g_string_append_printf(title, "%s%s)", request->one_way ? ", one-way" : "",
                           request->doubts ? ", in doubt" : "");
    append_comparison(context, id, title);
    return g_string_free(title, false);
}

char *request_caveats(const Request *request)
{
    GString *text = g_string_new(NULL);
    for (RequestDoubt doubt = 0; doubt < REQUEST_DOUBT_COUNT; doubt++)
        if (request->doubts & request_doubt_bit(doubt))
            g_string_append_printf(text, "%s %s. ",
                                   text->len ? "Also," : "This request is in doubt, because",
                                   request_doubt_text(doubt));
    if (request->may_be_partial)
        g_string_append(text, REQUEST_PARTIAL_NOTE " ");
    g_autofree char *margin = label_duration(request_margin_ns(request));
    if (request_has_margin(request))
        g_string_append_printf(text,
                               "The request may have taken up to %s longer, since the trace does "
                               "not show exactly when %s.",
                               margin,
                               request->early_ns > request_margin_ns(request) / 2
                                   ? "it arrived"
                                   : "its last write sent the bytes");
    return g_strchomp(g_string_free(text, false));
}
