/* The probes through which the plaintext of OpenSSL and GnuTLS reaches the framers. */
#pragma once

#include "collector/probes/probe_request.h"

ProbeRequester tls_request_probes;
