#include "viz/page.h"

#define EMBED(name, path)                                                                   \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"" path "\"\n.byte 0\n.popsection"); \
    extern const char name[] /* NOLINT(bugprone-macro-parentheses) */

EMBED(page_body, "viz/page/body.html");
EMBED(page_style, "viz/page/style.css");
EMBED(page_script, PAGE_SCRIPT);

/* Without a <, nothing in a script element can end it or open a comment. */
static char *spell_data(const View *view, const char *svg)
{
    json_auto_t *data = json_copy(view->json);
    json_object_set_new(data, "svg", svg ? json_string(svg) : json_null());
    g_autofree char *text = json_dumps(data, JSON_COMPACT);
    GString *safe = g_string_new(NULL);
    for (const char *at = text; *at; at++) {
        if (*at == '<')
            g_string_append(safe, "\\u003c");
        else
            g_string_append_c(safe, *at);
    }
    return g_string_free(safe, false);
}

static char *digest_script(void)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    guint8 digest[32];
    gsize size = sizeof digest;
    g_checksum_update(checksum, (const guchar *)page_script, -1);
    g_checksum_get_digest(checksum, digest, &size);
    return g_base64_encode(digest, size);
}

char *page_html(const View *view, const char *svg)
{
    g_autofree char *data = spell_data(view, svg);
    g_autofree char *digest = digest_script();
    /* The policy lets the page load nothing, and run no script but its own. */
    return g_strdup_printf(
        "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
        "style-src 'unsafe-inline'; script-src 'sha256-%s'\">\n"
        "<meta name=\"viewport\" content=\"width=device-width\">\n"
        "<title>Heddle</title>\n<style>\n%s</style>\n</head>\n<body>\n%s"
        "<script id=\"view\" type=\"application/json\">%s</script>\n"
        "<script type=\"module\">%s</script>\n</body>\n</html>\n",
        digest, page_style, page_body, data, page_script);
}
