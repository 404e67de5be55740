#include "collector/probes/tls_requests.h"

#include "trace/vocabulary.h"

typedef struct {
    const char *symbol;
    ProbeKind kind;
} TlsFunction;

/* A handshake or a peek moves ciphertext, and so is followed, but gives no plaintext. OpenSSL's
 * records pass through BIO_read and BIO_write, whatever BIO the program has given it. */
static const TlsFunction OPENSSL[] = {
    {"SSL_read", PROBE_openssl_read},
    {"SSL_read_ex", PROBE_openssl_read_ex},
    {"SSL_read_early_data", PROBE_openssl_read_ex},
    {"SSL_write", PROBE_openssl_write},
    {"SSL_write_ex", PROBE_openssl_write_ex},
    {"SSL_write_ex2", PROBE_openssl_write_ex2}, /* since OpenSSL 3.3, SSL_write_ex jumps to it */
    {"SSL_write_early_data", PROBE_openssl_write_ex},
    {"SSL_sendfile", PROBE_tls_sendfile},
    {"SSL_do_handshake", PROBE_openssl_other},
    {"SSL_accept", PROBE_openssl_other},
    {"SSL_connect", PROBE_openssl_other},
    {"SSL_peek", PROBE_openssl_other},
    {"SSL_peek_ex", PROBE_openssl_other},
    {"SSL_clear", PROBE_tls_end},
    {"SSL_free", PROBE_tls_end},
    {"BIO_read", PROBE_openssl_bio_read},
    {"BIO_write", PROBE_openssl_bio_write},
};

static const TlsFunction GNUTLS[] = {
    {"gnutls_record_recv", PROBE_gnutls_read},
    {"gnutls_record_recv_seq", PROBE_gnutls_read},
    {"gnutls_record_recv_early_data", PROBE_gnutls_read},
    {"gnutls_record_recv_packet", PROBE_gnutls_read_packet},
    {"gnutls_record_send", PROBE_gnutls_write},
    {"gnutls_record_send2", PROBE_gnutls_write},
    {"gnutls_record_send_range", PROBE_gnutls_write},
    {"gnutls_record_send_early_data", PROBE_gnutls_write},
    {"gnutls_record_send_file", PROBE_tls_sendfile},
    {"gnutls_record_uncork", PROBE_gnutls_flush},
    {"gnutls_handshake", PROBE_gnutls_flush},
    {"gnutls_deinit", PROBE_tls_end},
};

static const ProbeRequest TAIL_CALLEES = {"", PROBE_tls_tail_callee, .symbol_part = "",
                                          .is_silent = true};

/* The library's prefix, so that one search of a module's symbols serves all its functions. */
static const char *prefix_of(const char *symbol)
{
    g_autofree char *prefix = g_strndup(symbol, strcspn(symbol, "_") + 1);
    return g_intern_string(prefix);
}

static bool ends_with_plaintext(ProbeKind kind)
{
    return kind != PROBE_tls_end && kind != PROBE_openssl_other && kind != PROBE_openssl_bio_read &&
           kind != PROBE_openssl_bio_write;
}

static void request(const TlsFunction *functions, size_t count, GArray *requests)
{
    for (const TlsFunction *function = functions; function < functions + count; function++) {
        const ProbeRequest added = {function->symbol, function->kind, prefix_of(function->symbol),
                                    .tail_callees =
                                        ends_with_plaintext(function->kind) ? &TAIL_CALLEES : NULL,
                                    .is_silent = true};
        g_array_append_val(requests, added);
    }
}

void tls_request_probes(const RecordOptions *options, GArray *requests)
{
    if (options->without_protocols || !(options->groups & GROUP_SOCKET))
        return;
    request(OPENSSL, G_N_ELEMENTS(OPENSSL), requests);
    request(GNUTLS, G_N_ELEMENTS(GNUTLS), requests);
}
