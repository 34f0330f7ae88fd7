package mcpserver

import (
	"context"
	"net/url"
	"path/filepath"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
)

const (
	rootsQuestion = "roots"
	// rootsPatience bounds the wait for a client that declares roots but never lists them.
	rootsPatience = 5 * time.Second
)

type rootKey struct{}

// withRoot asks a client that has roots where it works, before each call.
// Over HTTP, that is the only way to learn Claude Code's project.
func withRoot(next server.ToolHandlerFunc) server.ToolHandlerFunc {
	return func(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		var listed *mcp.ListRootsResult
		switch session, ok := server.ClientSessionFromContext(ctx).(server.SessionWithClientInfo); {
		case !ok || session.GetClientCapabilities().Roots == nil:
		case !server.IsModernRequest(ctx):
			asking, cancel := context.WithTimeout(ctx, rootsPatience)
			// A client that cannot answer is served like one without roots.
			listed, _ = server.ServerFromContext(ctx).RequestRoots(asking, mcp.ListRootsRequest{})
			cancel()
		case request.Params.RequestState != rootsQuestion:
			// The client repeats the call with its answer.
			return server.NewInputRequestBuilder(rootsQuestion).Roots(rootsQuestion).ToolResult(), nil
		default:
			listed = server.RootsResponse(request.Params.InputResponses, rootsQuestion)
		}
		return next(context.WithValue(ctx, rootKey{}, firstFolder(listed)), request)
	}
}

func firstFolder(listed *mcp.ListRootsResult) string {
	if listed == nil || len(listed.Roots) == 0 {
		return ""
	}
	root, err := url.Parse(listed.Roots[0].URI)
	if err != nil || root.Scheme != "file" || !filepath.IsAbs(root.Path) {
		return ""
	}
	return filepath.Clean(root.Path)
}
