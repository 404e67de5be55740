// Stands for with_c.go in other builds.
package main

import "os"

func flush() { os.Stdin.Sync() }
