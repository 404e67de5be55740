/* The protocols that Heddle frames. Where two become sure at one step, the earlier is chosen. */
#include "collector/protocols/framer.h"

extern const Framer HTTP1_FRAMER, HTTP2_FRAMER, PROXY_HEADER_FRAMER;

extern const Framer GIOP_FRAMER, ICE_FRAMER, ZMTP_FRAMER, THRIFT_FRAMER, MQTT_FRAMER;
extern const Framer REDIS_FRAMER, MEMCACHED_TEXT_FRAMER, MEMCACHED_BINARY_FRAMER, MYSQL_FRAMER,
    POSTGRESQL_FRAMER;

const Framer *const FRAMERS[] = {
    &HTTP1_FRAMER,
    &HTTP2_FRAMER,
    &PROXY_HEADER_FRAMER,
    &GIOP_FRAMER,
    &ICE_FRAMER,
    &ZMTP_FRAMER,
    &THRIFT_FRAMER,
    &MQTT_FRAMER,
    &REDIS_FRAMER,
    &MEMCACHED_TEXT_FRAMER,
    &MEMCACHED_BINARY_FRAMER,
    &MYSQL_FRAMER,
    &POSTGRESQL_FRAMER,
    NULL,
};
