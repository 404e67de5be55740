/* Reads the values of --address-map. */
#pragma once

#include "graphsh/traffic/address_map.h"

/* `value` is a rule, FROM=TO, or else names a file that has such rules or conntrack's lines. */
bool address_rules_add(AddressMap *map, const char *value, GError **error);
