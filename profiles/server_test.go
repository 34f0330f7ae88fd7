package profiles

import (
	"maps"
	"testing"
)

func TestCodexsHTTPServersKeepTheirHeaders(t *testing.T) {
	d := parseCodexAgent("a.toml", []byte(`[mcp_servers.wiki]
url = "https://wiki.example/mcp"
bearer_token_env_var = "TOKEN"
http_headers = {Region = "north"}
env_http_headers = {Team = "TEAM"}
`))
	want := map[string]string{"Authorization": "Bearer ${TOKEN}", "Region": "north", "Team": "${TEAM:-}"}
	if server := d.Servers["wiki"]; server.URL != "https://wiki.example/mcp" || !maps.Equal(server.Headers, want) || len(d.Claims) != 1 {
		t.Errorf("server %+v, claims %+v", server, d.Claims)
	}
}
