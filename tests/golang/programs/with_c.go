// The part of a cgo build that calls C.
package main

// #include <unistd.h>
// __attribute__((noinline)) int flush_in_c(void) { return fsync(0) + 1; }
import "C"

func flush() { C.flush_in_c() }
