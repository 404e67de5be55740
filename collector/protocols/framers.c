/* The protocols that Heddle frames. Where two become sure at one step, the earlier is chosen. */
#include "collector/protocols/framer.h"

extern const Framer HTTP1_FRAMER, HTTP2_FRAMER, PROXY_HEADER_FRAMER;

extern const Framer GIOP_FRAMER, ICE_FRAMER, ZMTP_FRAMER, THRIFT_FRAMER, MQTT_FRAMER;

const Framer *const FRAMERS[] = {
    &HTTP1_FRAMER, &HTTP2_FRAMER,  &PROXY_HEADER_FRAMER, &GIOP_FRAMER, &ICE_FRAMER,
    &ZMTP_FRAMER,  &THRIFT_FRAMER, &MQTT_FRAMER,         NULL,
};
