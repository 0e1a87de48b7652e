// Answers with the request's method, target, body and trailer.
package main

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
)

func echo(response http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		http.Error(response, "a bad body", http.StatusBadRequest)
		return
	}
	switch request.Header.Get("X-Reply") {
	case "empty":
		response.WriteHeader(http.StatusNoContent)
		return
	case "drop":
		panic(http.ErrAbortHandler)
	case "hints":
		response.Header().Set("Link", "</a>; rel=preload")
		response.WriteHeader(http.StatusEarlyHints)
	case "trailers":
		response.Header().Set("Trailer", "Sum")
		defer response.Header().Set("Sum", "7")
	case "close":
		response.Header().Set("Transfer-Encoding", "identity")
	}
	fmt.Fprintf(response, "%s %s %s %s", request.Method, request.RequestURI, body, request.Trailer.Get("Sum"))
}

func main() {
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Args[1], http.HandlerFunc(echo)))
}
