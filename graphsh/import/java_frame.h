/* One frame of a Java stack, as StackTraceElement or the JVM prints it:
 *
 *     java.base/java.lang.Thread.run(Thread.java:840)
 *     java.lang.Thread.run(java.base@17.0.15/Thread.java:840)
 */
#pragma once

#include "graphsh/import/backtrace.h"

enum { JVM_MAX_FRAMES = 1024 }; /* -XX:MaxJavaStackTraceDepth */

/* `scratch` is overwritten. */
bool java_frame_parse(Symbols *symbols, const char *text, GString *scratch, TextFrame *frame);
