// Blocks in one write on a goroutine's stack, as the case "write" of blocked-calls.c does in C.
// build: go build -o $OUT $SRC
package main

import (
	"encoding/binary"
	"fmt"
	"os"
	"strconv"
	"syscall"
)

func main() {
	fd, _ := strconv.Atoi(os.Args[2])
	bytes := make([]byte, 1<<20)
	for i := 0; i < len(bytes)/4; i++ {
		binary.LittleEndian.PutUint32(bytes[4*i:], uint32(i))
	}
	fmt.Println(os.Getpid())
	count, _ := syscall.Write(fd, bytes)
	fmt.Println("returned", count)
}
