package main

import (
	"context"
	"encoding/json"
	"math/rand/v2"
	"net/http"
	"os/signal"
	"sync"
	"syscall"
	"time"
)

const (
	longestRun = time.Hour
	// Each stream of polls or WebSockets has this many clients.
	sessionCount = 10
)

// The parts of the fixture's Stream that this generator follows.
type stream struct {
	Host        string  `json:"host"`
	Port        int     `json:"port"`
	Path        string  `json:"path"`
	PerSecond   float64 `json:"per_second"`
	Connections string  `json:"connections"`
}

type instant struct {
	Secs  int64 `json:"secs"`
	Nanos int   `json:"nanos"`
}

// The fixture's Tally.
type tally struct {
	lock           sync.Mutex
	Succeeded      int                `json:"succeeded"`
	Failed         int                `json:"failed"`
	Failures       map[string]int     `json:"failures"`
	LastResponse   map[string]instant `json:"last_response"`
	FirstLatencies []instant          `json:"first_latencies"`
}

func (t *tally) record(pod string, err error) {
	t.lock.Lock()
	defer t.lock.Unlock()
	if err != nil {
		t.Failed++
		t.Failures[err.Error()]++
		return
	}
	now := time.Now()
	t.Succeeded++
	t.LastResponse[pod] = instant{now.Unix(), now.Nanosecond()}
}

func (t *tally) ServeHTTP(response http.ResponseWriter, _ *http.Request) {
	t.lock.Lock()
	defer t.lock.Unlock()
	_ = json.NewEncoder(response).Encode(t)
}

func generate(protocol string, checks bool) error {
	ending, cancel := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer cancel()
	running, stop := context.WithTimeout(ending, longestRun)
	defer stop()
	counts := &tally{Failures: map[string]int{}, LastResponse: map[string]instant{}, FirstLatencies: []instant{}}
	var requests sync.WaitGroup

	http.Handle("/tally", counts)
	http.HandleFunc("/stop", func(response http.ResponseWriter, request *http.Request) {
		stop()
		requests.Wait()
		counts.ServeHTTP(response, request)
	})
	http.HandleFunc("/start", func(response http.ResponseWriter, request *http.Request) {
		var streams []stream
		if err := json.NewDecoder(request.Body).Decode(&streams); err != nil {
			http.Error(response, err.Error(), http.StatusBadRequest)
		}
		for _, each := range streams {
			client, err := newCaller(each, protocol, checks)
			if err != nil {
				http.Error(response, err.Error(), http.StatusBadGateway)
				return
			}
			requests.Go(func() { run(running, client, counts, &requests) })
		}
	})
	go http.ListenAndServe(":8000", nil)
	<-ending.Done()
	return nil
}

// Requests come at random times, as those of many users do.
func run(running context.Context, client *caller, counts *tally, requests *sync.WaitGroup) {
	if session := client.session(); session != nil {
		for range sessionCount {
			go keepUp(running, session, counts)
			time.Sleep(time.Second / sessionCount)
		}
		return
	}
	for running.Err() == nil {
		requests.Go(func() { counts.record(client.call()) })
		time.Sleep(time.Duration(rand.ExpFloat64() / client.PerSecond * float64(time.Second)))
	}
}

func keepUp(running context.Context, session func(*tally) error, counts *tally) {
	for running.Err() == nil {
		if err := session(counts); err != nil {
			counts.record("", err)
			time.Sleep(time.Second)
		}
	}
}
