// usage: shop PORT BACKEND_PORT
//
// A net/http server with a handler for each way in which Go serves a request. A path is
// /KIND/ID, and is its own answer. Some kinds ask the backend for /greet/ID.
package main

import (
	"crypto/sha256"
	"io"
	"net/http"
	"os"
	"path"
	"sync"
	"time"
)

func answer(w http.ResponseWriter, r *http.Request) {
	io.WriteString(w, r.URL.Path)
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

func crash(w http.ResponseWriter, r *http.Request) { panic("on purpose") }

//go:noinline
func recovering(inner http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		defer func() {
			recover()
			answer(w, r)
		}()
		inner.ServeHTTP(w, r)
	}
}

var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 16}}

func askBackend(r *http.Request) {
	reply, err := client.Get("http://127.0.0.1:" + os.Args[2] + "/greet/" + path.Base(r.URL.Path))
	if err != nil {
		panic(err)
	}
	io.Copy(io.Discard, reply.Body)
	reply.Body.Close()
}

type relay struct{}

func (*relay) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	askBackend(r)
	answer(w, r)
}

type job struct {
	request *http.Request
	done    chan struct{}
}

// A pool of workers behind a channel.
type pool chan job

func (jobs pool) work() {
	for job := range jobs {
		askBackend(job.request)
		job.done <- struct{}{}
	}
}

func (jobs pool) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	job := job{r, make(chan struct{})}
	jobs <- job
	<-job.done
	answer(w, r)
}

func newPool(buffer int) pool {
	jobs := make(pool, buffer)
	go jobs.work()
	go jobs.work()
	return jobs
}

func part(group *sync.WaitGroup, r *http.Request) {
	askBackend(r)
	group.Done()
}

func spread(w http.ResponseWriter, r *http.Request) {
	var group sync.WaitGroup
	group.Add(1)
	go part(&group, r)
	group.Wait()
	answer(w, r)
}

func save(w http.ResponseWriter, r *http.Request) {
	flush()
	answer(w, r)
}

func main() {
	http.HandleFunc("/greet/", greet)
	http.HandleFunc("/nap/", nap)
	http.HandleFunc("/compute/", compute)
	http.HandleFunc("/grow/", grow)
	http.HandleFunc("/crash/", recovering(http.HandlerFunc(crash)))
	http.HandleFunc("/spread/", spread)
	http.HandleFunc("/save/", save)
	http.Handle("/relay/", &relay{})
	http.Handle("/delegate/", newPool(0))
	http.Handle("/enqueue/", newPool(8))
	panic(http.ListenAndServe("127.0.0.1:"+os.Args[1], nil))
}
