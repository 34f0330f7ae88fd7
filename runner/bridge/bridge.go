// Package bridge serves the tools of an HTTP MCP server on stdio, so that every
// runtime takes both kinds alike. The bridge is this executable, started again.
package bridge

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"deputy/profiles"
	"deputy/runner/web"
)

const (
	word = "deputy-mcp-bridge"
	// The address and the headers travel in variables, since arguments show in process lists.
	urlVariable    = "DEPUTY_MCP_URL"
	headerVariable = "DEPUTY_MCP_HEADER_"
	// startLimit ends before the half minute that runtimes allow a server.
	startLimit = 25 * time.Second
	// maxCalls is the most calls at once that the library takes.
	maxCalls = 100
)

func init() {
	if len(os.Args) != 2 || os.Args[1] != word {
		return
	}
	if err := serve(); err != nil {
		fmt.Fprintln(os.Stderr, explain(err))
		os.Exit(1)
	}
	os.Exit(0)
}

// OnStdio returns a stdio server as it is, and for an HTTP server its bridge.
func OnStdio(s profiles.Server) (profiles.Server, error) {
	if s.URL == "" {
		return s, nil
	}
	env := map[string]string{urlVariable: s.URL}
	for i, name := range slices.Sorted(maps.Keys(s.Headers)) {
		env[headerVariable+strconv.Itoa(i)] = name + ":" + s.Headers[name]
	}
	env[headerVariable+strconv.Itoa(len(s.Headers))] = "" // ends the list, whatever is inherited
	self, err := os.Executable()
	return profiles.Server{Command: self, Args: []string{word}, Env: env}, err
}

func headers() map[string]string {
	all := map[string]string{}
	for i := 0; ; i++ {
		name, value, found := strings.Cut(os.Getenv(headerVariable+strconv.Itoa(i)), ":")
		if !found {
			return all
		}
		if value = strings.TrimSpace(value); value != "" {
			all[name] = value
		}
	}
}

func serve() error {
	remote, err := client.NewStreamableHttpClient(os.Getenv(urlVariable), transport.WithHTTPHeaders(headers()), transport.WithHTTPBasicClient(web.Client(os.Environ())))
	if err != nil {
		return err
	}
	defer remote.Close()
	if err := remote.Start(context.Background()); err != nil {
		return err
	}
	ctx, stop := context.WithTimeout(context.Background(), startLimit)
	defer stop()
	greeted, tools, err := Greet(ctx, remote)
	if err != nil {
		return err
	}
	local := server.NewMCPServer(greeted.ServerInfo.Name, greeted.ServerInfo.Version, server.WithInstructions(greeted.Instructions), server.WithToolCapabilities(false))
	for _, tool := range tools {
		tool.Execution = nil // each call is a plain one
		local.AddTool(tool, func(ctx context.Context, call mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			request := mcp.CallToolRequest{Params: mcp.CallToolParams{Name: tool.Name, Arguments: call.GetRawArguments()}}
			result, err := remote.CallTool(ctx, request)
			// A server may forget a session at any time, and has then not made the call.
			if errors.Is(err, transport.ErrSessionTerminated) {
				if _, _, err = Greet(ctx, remote); err == nil {
					result, err = remote.CallTool(ctx, request)
				}
			}
			if err != nil {
				return mcp.NewToolResultError(explain(err)), nil
			}
			return &mcp.CallToolResult{Content: result.Content, StructuredContent: result.StructuredContent, IsError: result.IsError}, nil
		})
	}
	return server.ServeStdio(local, server.WithWorkerPoolSize(maxCalls))
}

// explain leaves out the address, which may hold a secret.
func explain(err error) string {
	if errors.Is(err, transport.ErrAuthorizationRequired) {
		return "the HTTP server wants a sign-in; give a valid token in its headers"
	}
	return web.Cause(err).Error()
}
