// A Go server and a Go caller for each of the protocols whose stops Lull judges.
package main

import (
	"flag"
	"log"
	"os"
)

func main() {
	protocol := flag.String("protocol", "http", "http, tls, h2c or grpc; a caller may also use websocket or poll")
	call := flag.Bool("call", false, "be the load generator, with the routes of the fixture's")
	checks := flag.Bool("checks", false, "as a caller, balance over a headless Service's pods until their health page fails")
	graceful := flag.Bool("graceful", false, "on SIGTERM, finish requests and close connections politely")
	announce := flag.Duration("announce", 0, "on SIGTERM, fail the health page and serve on for this long")
	flag.Parse()

	var err error
	if *call {
		err = generate(*protocol, *checks)
	} else {
		err = serve(*protocol, *graceful, *announce)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func podName() string {
	return os.Getenv("HOSTNAME")
}
