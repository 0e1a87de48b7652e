package main

import (
	"context"
	"net"
	"net/http"
	"os/signal"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/coder/websocket"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
)

const pollLength = 120 * time.Second

var isHealthy atomic.Bool

func serve(protocol string, graceful bool, announce time.Duration) error {
	stopping, cancel := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer cancel()
	listener, err := net.Listen("tcp", ":8080")
	if err != nil {
		return err
	}
	var shutDown func()
	if protocol == "grpc" {
		shutDown = serveGRPC(listener)
	} else {
		shutDown = serveHTTP(listener, protocol)
	}
	<-stopping.Done()
	isHealthy.Store(false)
	time.Sleep(announce)
	if graceful {
		shutDown()
	}
	return nil
}

func work(millis string) {
	count, _ := strconv.Atoi(millis)
	time.Sleep(time.Duration(count) * time.Millisecond)
}

// A health check takes as long as its metadata asks, so that no service of our own needs generated code.
func serveGRPC(listener net.Listener) func() {
	slow := func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
		for _, millis := range metadata.ValueFromIncomingContext(ctx, "ms") {
			work(millis)
		}
		if err := grpc.SetHeader(ctx, metadata.Pairs("x-pod", podName())); err != nil {
			return nil, err
		}
		return next(ctx, request)
	}
	server := grpc.NewServer(grpc.UnaryInterceptor(slow))
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	go server.Serve(listener)
	return server.GracefulStop
}

func serveHTTP(listener net.Listener, protocol string) func() {
	isHealthy.Store(true)
	closing := make(chan struct{})
	var sockets sync.WaitGroup
	routes := http.NewServeMux()
	routes.HandleFunc("/", func(response http.ResponseWriter, request *http.Request) {
		work(request.URL.Query().Get("ms"))
		response.Header().Set("x-pod", podName())
	})
	routes.HandleFunc("/health", func(response http.ResponseWriter, _ *http.Request) {
		if !isHealthy.Load() {
			response.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	routes.HandleFunc("/poll", func(response http.ResponseWriter, _ *http.Request) {
		select {
		case <-closing:
		case <-time.After(pollLength):
		}
		response.Header().Set("x-pod", podName())
	})
	routes.HandleFunc("/socket", func(response http.ResponseWriter, request *http.Request) {
		sockets.Add(1)
		defer sockets.Done()
		if socket, err := websocket.Accept(response, request, nil); err == nil {
			converse(socket, closing)
		}
	})

	server := &http.Server{Handler: routes, Protocols: new(http.Protocols)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(protocol == "h2c")
	if protocol == "tls" {
		go server.ServeTLS(listener, "/tls/cert", "/tls/key")
	} else {
		go server.Serve(listener)
	}
	return func() {
		close(closing)
		_ = server.Shutdown(context.Background())
		sockets.Wait()
	}
}

// Answers each message with the pod's name, and returns once the socket has closed.
func converse(socket *websocket.Conn, closing <-chan struct{}) {
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		for {
			if _, _, err := socket.Read(context.Background()); err != nil {
				return
			}
			if socket.Write(context.Background(), websocket.MessageText, []byte(podName())) != nil {
				return
			}
		}
	}()
	select {
	case <-closing:
		_ = socket.Close(websocket.StatusGoingAway, "")
	case <-ended:
	}
}
