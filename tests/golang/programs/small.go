// Computes in a goroutine, beneath known callers of which one is inlined.
package main

import "os"

type account struct{ balance int }

func step(value int) int { return mix(value) + 1 }

//go:noinline
func mix(value int) int {
	for i := 0; i < 1000; i++ {
		value = value*31 + i
	}
	return value
}

// The deep frames make the stack grow, and so move.
//
//go:noinline
func (a *account) descend(depth int) {
	var padding [64]int
	padding[depth%64] = depth
	if depth > 0 {
		a.descend(depth - 1)
	} else {
		for i := 0; i < 300000; i++ {
			a.balance = step(a.balance)
		}
	}
	a.balance += padding[a.balance&63]
}

//go:noinline
func cold(done chan int) {
	var a account
	a.descend(5)
	done <- a.balance
}

func main() {
	done := make(chan int)
	go cold(done)
	<-done
	os.Stdout.WriteString("small ok\n")
}
