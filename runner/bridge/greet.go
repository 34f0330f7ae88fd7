package bridge

import (
	"context"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/mcp"
)

// Greet opens the conversation with a server of any revision, and lists its tools.
func Greet(ctx context.Context, c *client.Client) (*mcp.InitializeResult, []mcp.Tool, error) {
	// The older hand-shake goes first: at any other opening, some servers exit and some stay silent.
	hello := mcp.InitializeParams{ProtocolVersion: mcp.LATEST_LEGACY_PROTOCOL_VERSION, ClientInfo: mcp.Implementation{Name: "deputy-native", Version: "1"}}
	greeted, err := c.Initialize(ctx, mcp.InitializeRequest{Params: hello})
	if err != nil && ctx.Err() == nil {
		hello.ProtocolVersion = mcp.LATEST_PROTOCOL_VERSION
		greeted, err = c.Initialize(ctx, mcp.InitializeRequest{Params: hello})
	}
	if err != nil || greeted.Capabilities.Tools == nil {
		return greeted, nil, err
	}
	listed, err := c.ListTools(ctx, mcp.ListToolsRequest{})
	if err != nil {
		return nil, nil, err
	}
	return greeted, listed.Tools, nil
}
