// Command barehttp is the least that an mcp-go server on Streamable HTTP can be. It
// is apart from bare so that its size does not add to the time that bare takes to start.
package main

import (
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"

	"github.com/mark3labs/mcp-go/server"
)

func main() {
	interrupted := make(chan os.Signal, 1)
	signal.Notify(interrupted, os.Interrupt)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf(`{"url":"http://%s/mcp"}`+"\n", listener.Addr())
	go func() {
		log.Fatal(http.Serve(listener, server.NewStreamableHTTPServer(server.NewMCPServer("bare", "0"))))
	}()
	<-interrupted
}
