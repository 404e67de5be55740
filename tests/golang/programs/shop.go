// usage: shop PORT BACKEND_PORT
//
// A net/http server with a handler for each way in which Go serves a request. Each answers with
// its own name and the request's query.
package main

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync"
	"time"
)

func answer(w http.ResponseWriter, r *http.Request) {
	fmt.Fprintf(w, "%s %s\n", r.URL.Path, r.URL.RawQuery)
}

// It makes no system call, and has returned before its reply is written.
func greet(w http.ResponseWriter, r *http.Request) { answer(w, r) }

func nap(w http.ResponseWriter, r *http.Request) {
	time.Sleep(20 * time.Millisecond)
	answer(w, r)
}

//go:noinline
func crunch() {
	var sum [32]byte
	for i := 0; i < 60000; i++ {
		sum = sha256.Sum256(sum[:])
	}
}

func compute(w http.ResponseWriter, r *http.Request) {
	crunch()
	answer(w, r)
}

//go:noinline
func descend(depth int) byte {
	var padding [512]byte
	padding[depth] = 1
	if depth == 0 {
		time.Sleep(time.Millisecond)
		return 0
	}
	return descend(depth-1) + padding[depth/2]
}

// Its goroutine's stack moves while the handler runs.
func grow(w http.ResponseWriter, r *http.Request) {
	descend(60)
	answer(w, r)
}

func crash(w http.ResponseWriter, r *http.Request) {
	defer func() {
		recover()
		answer(w, r)
	}()
	fail()
}

//go:noinline
func fail() { panic("on purpose") }

var jobs = make(chan chan struct{})

func work(file *os.File) {
	for done := range jobs {
		file.Sync()
		time.Sleep(2 * time.Millisecond)
		done <- struct{}{}
	}
}

func delegate(w http.ResponseWriter, r *http.Request) {
	done := make(chan struct{})
	jobs <- done
	<-done
	answer(w, r)
}

func part(group *sync.WaitGroup) {
	time.Sleep(2 * time.Millisecond)
	group.Done()
}

func spread(w http.ResponseWriter, r *http.Request) {
	var group sync.WaitGroup
	group.Add(1)
	go part(&group)
	group.Wait()
	answer(w, r)
}

type relay struct {
	client *http.Client
	url    string
}

func (p *relay) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	reply, err := p.client.Get(p.url + r.URL.RawQuery)
	if err != nil {
		panic(err)
	}
	io.Copy(io.Discard, reply.Body)
	reply.Body.Close()
	answer(w, r)
}

func main() {
	file, _ := os.CreateTemp("", "shop")
	os.Remove(file.Name())
	for i := 0; i < 3; i++ {
		go work(file)
	}
	http.HandleFunc("/greet", greet)
	http.HandleFunc("/nap", nap)
	http.HandleFunc("/compute", compute)
	http.HandleFunc("/grow", grow)
	http.HandleFunc("/crash", crash)
	http.HandleFunc("/delegate", delegate)
	http.HandleFunc("/spread", spread)
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 16}}
	http.Handle("/relay", &relay{client, "http://127.0.0.1:" + os.Args[2] + "/greet?"})
	panic(http.ListenAndServe("127.0.0.1:"+os.Args[1], nil))
}
