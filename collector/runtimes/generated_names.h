/* Names generated code after what its runtime's list calls it. */
#pragma once

#include "collector/runtimes/runtime.h"

/* ::[generated] for NULL, and for a stub. A Java method keeps the JVM's spelling, which graphsh
 * knows. "JS:*ring /srv/shop.js:3:18" is shop.ring. */
RuntimeFrame *generated_name(Runtime runtime, const char *listed);
