package claudecode

import (
	"context"
	"encoding/json"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"deputy/runner"
	"deputy/runner/duplex"
)

// functionServers returns an MCP server for each group of functions. Claude Code reaches them through control requests.
func functionServers(functions []runner.Function) map[string]*server.MCPServer {
	servers := map[string]*server.MCPServer{}
	for _, f := range functions {
		if servers[f.Server] == nil {
			servers[f.Server] = server.NewMCPServer(f.Server, "1")
		}
		tool := mcp.NewToolWithRawSchema(f.Name, f.Description, f.Parameters())
		tool.Meta = mcp.NewMetaFromMap(map[string]any{"anthropic/alwaysLoad": true})
		servers[f.Server].AddTool(tool, func(ctx context.Context, call mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			arguments, err := json.Marshal(call.GetRawArguments())
			if err != nil {
				return nil, err
			}
			result, err := f.Call(ctx, arguments)
			if err != nil {
				return mcp.NewToolResultError(err.Error()), nil
			}
			return mcp.NewToolResultText(result), nil
		})
	}
	return servers
}

func (a *agent) serveFunctions(id string, r incoming, reply func(any)) {
	duplex.Background(a.conn, id, func(ctx context.Context) mcp.JSONRPCMessage {
		return a.functions[r.ServerName].HandleMessage(ctx, r.Message)
	}, func(response mcp.JSONRPCMessage) {
		if response == nil { // even a notification is waited for
			response = mcp.NewJSONRPCResultResponse(mcp.NewRequestId(0), struct{}{})
		}
		reply(struct {
			Response mcp.JSONRPCMessage `json:"mcp_response"`
		}{response})
	})
}
