package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/coder/websocket"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
)

const requestLimit = 150 * time.Second

// A caller retries nothing, but for the streams that an HTTP/2 server says it never began.
type caller struct {
	stream
	protocol string
	backend  func() string
	client   *http.Client
	channel  grpc_health_v1.HealthClient
}

func newCaller(each stream, protocol string, checks bool) (*caller, error) {
	address := net.JoinHostPort(each.Host, strconv.Itoa(each.Port))
	if err := awaitService(address); err != nil {
		return nil, err
	}
	transport := &http.Transport{
		DisableKeepAlives:   each.Connections == "Fresh",
		MaxIdleConnsPerHost: 100,
		// Each test makes a certificate of its own.
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
		Protocols:       new(http.Protocols),
	}
	if each.Connections == "Single" {
		transport.MaxConnsPerHost = 1
	}
	transport.Protocols.SetHTTP1(protocol != "h2c")
	transport.Protocols.SetUnencryptedHTTP2(protocol == "h2c")
	made := &caller{stream: each, protocol: protocol, backend: func() string { return address }}
	made.client = &http.Client{Transport: transport}
	if checks {
		made.backend = newBalancer(each.Host, each.Port).pick
	}
	if protocol == "grpc" {
		plain := grpc.WithTransportCredentials(insecure.NewCredentials())
		channel, err := grpc.NewClient("passthrough:///"+address, plain, grpc.WithDisableRetry())
		if err != nil {
			return nil, err
		}
		made.channel = grpc_health_v1.NewHealthClient(channel)
	}
	return made, nil
}

// A new Service takes a moment to reach DNS and kube-proxy.
func awaitService(address string) (err error) {
	for range 60 {
		var connection net.Conn
		if connection, err = net.DialTimeout("tcp", address, time.Second); err == nil {
			return connection.Close()
		}
		time.Sleep(500 * time.Millisecond)
	}
	return err
}

// Returns the pod that answered.
func (c *caller) call() (string, error) {
	if c.channel == nil {
		return c.get(c.Path)
	}
	path, err := url.Parse(c.Path)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(context.Background(), requestLimit)
	defer cancel()
	var head metadata.MD
	ctx = metadata.AppendToOutgoingContext(ctx, "ms", path.Query().Get("ms"))
	_, err = c.channel.Check(ctx, &grpc_health_v1.HealthCheckRequest{}, grpc.Header(&head))
	return strings.Join(head.Get("x-pod"), ""), err
}

func (c *caller) get(path string) (string, error) {
	scheme := "http://"
	if c.protocol == "tls" {
		scheme = "https://"
	}
	ctx, cancel := context.WithTimeout(context.Background(), requestLimit)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, scheme+c.backend()+path, nil)
	if err != nil {
		return "", err
	}
	// Go sends a GET again if its kept connection breaks, unless it has a body that can't be read twice.
	if c.protocol != "h2c" {
		request.Body, request.ContentLength = io.NopCloser(strings.NewReader("once")), 4
	}
	response, err := c.client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if _, err := io.Copy(io.Discard, response.Body); err != nil {
		return "", err
	}
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("status %d", response.StatusCode)
	}
	return response.Header.Get("x-pod"), nil
}

// What one client does from joining a pod until that sends it away. It is nil for a protocol of single requests.
func (c *caller) session() func(*tally) error {
	switch c.protocol {
	case "poll":
		return c.poll
	case "websocket":
		return c.talk
	}
	return nil
}

func (c *caller) poll(counts *tally) error {
	for _, path := range []string{c.Path, "/poll"} {
		pod, err := c.get(path)
		if err != nil {
			return err
		}
		counts.record(pod, nil)
	}
	return nil
}

func (c *caller) talk(counts *tally) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	socket, _, err := websocket.Dial(ctx, "ws://"+c.backend()+"/socket", nil)
	if err != nil {
		return err
	}
	defer socket.CloseNow()
	go func() {
		for socket.Write(ctx, websocket.MessageText, []byte("hello")) == nil {
			time.Sleep(time.Second)
		}
	}()
	for {
		_, pod, err := socket.Read(ctx)
		if websocket.CloseStatus(err) == websocket.StatusGoingAway {
			return nil
		} else if err != nil {
			return err
		}
		counts.record(string(pod), nil)
	}
}
