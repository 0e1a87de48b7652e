package main

import (
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync/atomic"
	"time"
)

// A balancer finds pods in DNS, but lets one go only when its health page fails.
type balancer struct {
	backends atomic.Pointer[[]string]
}

func newBalancer(host string, port int) *balancer {
	made := &balancer{}
	made.backends.Store(&[]string{})
	made.check(host, port)
	go func() {
		for range time.Tick(time.Second) {
			made.check(host, port)
		}
	}()
	return made
}

func (b *balancer) check(host string, port int) {
	known := slices.Clone(*b.backends.Load())
	found, _ := net.LookupHost(host)
	for _, address := range found {
		known = append(known, net.JoinHostPort(address, strconv.Itoa(port)))
	}
	slices.Sort(known)
	healthy := slices.DeleteFunc(slices.Compact(known), isFailing)
	if len(healthy) > 0 {
		b.backends.Store(&healthy)
	}
}

func (b *balancer) pick() string {
	backends := *b.backends.Load()
	return backends[rand.N(len(backends))]
}

func isFailing(backend string) bool {
	client := http.Client{Timeout: 2 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get("http://" + backend + "/health")
	if err != nil {
		return true
	}
	defer response.Body.Close()
	return response.StatusCode != http.StatusOK
}
