package acp

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"deputy/internal/environ"
	"deputy/profiles"
	"deputy/runner"
	"deputy/runner/duplex"
)

// Gemini returns the adapter for Gemini CLI. An empty command means gemini.
func Gemini(command []string) Adapter {
	return Adapter{
		command: commandOr(command, "gemini"),
		traits:  runner.Traits{Install: "npm install -g @google/gemini-cli", Resumes: true, TakesTools: true, CountsTokens: true},
		signIn:  "run `gemini` and sign in, or set GEMINI_API_KEY",
		oldest:  "0.72.0",
		places: func(env []string) Places {
			home := geminiHome(env)
			return Places{State: []string{home}, Secrets: under(home, "oauth_creds.json", "gemini-credentials.json", "mcp-oauth-tokens.json", ".env", "settings.json")}
		},
		prepare: prepareGemini,
	}
}

func geminiHome(env []string) string {
	return filepath.Join(cmp.Or(environ.Get(env, "GEMINI_CLI_HOME"), environ.Get(env, "HOME")), ".gemini")
}

func under(dir string, names ...string) (paths []string) {
	for _, name := range names {
		paths = append(paths, filepath.Join(dir, name))
	}
	return paths
}

func prepareGemini(_ context.Context, l *launch) error {
	home, policy := geminiHome(l.Env), filepath.Join(l.files, "policy.toml")
	l.hasModel, l.afterRefusal = true, goesOn
	l.ledger = func(conversation string) ledger { return (&geminiChat{home: home, id: conversation}).total }
	// An empty list would allow all of the user's servers.
	l.addArgs("--acp", "--approval-mode=default", "--policy="+policy, "--allowed-mcp-server-names=none"+serverSuffix)
	for _, s := range l.servers {
		l.addArgs("--allowed-mcp-server-names=" + s.name)
	}
	if l.spec.Model != "" {
		l.addArgs("--model=" + l.spec.Model)
	}
	l.setEnv("GEMINI_CLI_NO_RELAUNCH=true", "GEMINI_SANDBOX=false", "NO_BROWSER=true")
	settings, _ := os.ReadFile(filepath.Join(home, "settings.json")) // there need be none
	// A new conversation falls back on the key by itself, and a resumed one does not.
	if l.spec.Conversation != "" && !strings.Contains(string(settings), "selectedType") && environ.Get(l.Env, "GOOGLE_GEMINI_BASE_URL") == "" {
		l.setEnv("GEMINI_CLI_AUTH_OVERRIDE=gemini-api-key")
	}
	return errors.Join(distrust(l, settings), os.WriteFile(policy, []byte(geminiPolicy(l)), 0o600))
}

// distrust keeps the repository's settings, hooks, policies and .env from being
// read. Distrust would also stop all MCP servers and GEMINI.md, and the only
// switch that spares just those is the one that Gemini CLI has for its tests.
func distrust(l *launch, settings []byte) error {
	l.Env = environ.Without(l.Env, "GEMINI_CLI_IDE_SERVER_PORT", "GEMINI_CLI_IDE_WORKSPACE_PATH", "GEMINI_CLI_IDE_PID", "GEMINI_CLI_IDE_SERVER_STDIO_COMMAND")
	if regexp.MustCompile(`"folderTrust"\s*:\s*(\{[^}]*)?false`).Match(settings) {
		if len(l.servers) > 0 {
			return l.explain(runner.Failed, "with security.folderTrust turned off, it cannot take MCP servers without also running the repository's; turn that on in its settings.json, or choose another agent_kind")
		}
		l.setEnv("GEMINI_CLI_TRUST_WORKSPACE=false")
		return nil
	}
	rules := map[string]string{l.spec.Dir: "DO_NOT_TRUST", l.files: "TRUST_FOLDER"}
	path := filepath.Join(l.files, "trusted.json")
	l.setEnv("GEMINI_CLI_TRUSTED_FOLDERS_PATH="+path, "GEMINI_CLI_TRUST_WORKSPACE=", "GEMINI_CLI_INTEGRATION_TEST=true")
	// The user's own .env, which may hold the key, is read only by a start in a trusted folder.
	if _, err := os.Stat(filepath.Join(geminiHome(l.Env), ".env")); err == nil {
		l.Dir = l.files
	}
	content, err := json.Marshal(rules)
	return errors.Join(err, os.WriteFile(path, content, 0o600))
}

// geminiPolicy outranks the user's own allowances. What it does not name is asked about.
func geminiPolicy(l *launch) string {
	var policy strings.Builder
	rule := func(match, decision string, priority int) {
		fmt.Fprintf(&policy, "[[rule]]\n%s\ndecision = %q\npriority = %d\n", match, decision, priority)
	}
	rule(`toolName = "*"`, "ask_user", 990)
	rule(`toolName = ["glob", "list_directory", "update_topic", "write_todos", "activate_skill", "list_background_processes", "read_background_output"]`, "allow", 995)
	// A sub-agent's calls and usage are not reported.
	rule(`toolName = ["enter_plan_mode", "exit_plan_mode", "ask_user", "invoke_agent", "save_memory"]`, "deny", 999)
	if l.spec.Access != profiles.Full {
		// These read whole folders with the program's own rights. The shell does the same within the task's.
		rule(`toolName = ["grep_search", "read_many_files"]`, "deny", 999)
	}
	for _, s := range l.servers {
		rule(fmt.Sprintf("toolName = \"*\"\nmcpName = %q", s.name), "allow", 995)
	}
	return policy.String()
}

// geminiRetry reads a thought such as "[Retry 1/10] SERVER_ERROR. Retrying in 5s...".
func geminiRetry(thought sdk.SessionUpdateAgentThoughtChunk) *retry {
	if thought.Content.Text == nil || !strings.HasPrefix(thought.Content.Text.Text, "[Retry ") {
		return nil
	}
	match := regexp.MustCompile(`(?s)^\[Retry \d+/\d+\] (.*)\. Retrying in (\d+)s\.\.\.$`).FindStringSubmatch(thought.Content.Text.Text)
	if match == nil {
		return nil
	}
	seconds, _ := strconv.Atoi(match[2])
	return &retry{cause: match[1], at: time.Now().Add(time.Duration(seconds) * time.Second)}
}

// geminiChat follows the file to which Gemini CLI appends a conversation. A message is appended again whenever it changes.
type geminiChat struct {
	home, id string
	// read holds how far each file has been read, and used each message's usage.
	read map[string]int64
	used map[string]runner.Usage
}

func (g *geminiChat) total() (total runner.Usage, ok bool) {
	if len(g.read) == 0 {
		g.read, g.used = map[string]int64{}, map[string]runner.Usage{}
		projects, _ := os.ReadDir(filepath.Join(g.home, "tmp"))
		for _, project := range projects {
			chats := filepath.Join(g.home, "tmp", project.Name(), "chats")
			files, _ := os.ReadDir(chats)
			for _, file := range files {
				if file.Type().IsRegular() && strings.HasSuffix(file.Name(), fmt.Sprintf("-%.8s.jsonl", g.id)) {
					g.read[filepath.Join(chats, file.Name())] = 0
				}
			}
		}
	}
	for path := range g.read {
		g.readOn(path)
	}
	for _, used := range g.used {
		total = total.Plus(used)
	}
	return total, len(g.used) > 0
}

func (g *geminiChat) readOn(path string) {
	file, err := os.Open(path)
	if err != nil {
		return
	}
	defer file.Close()
	if _, err := file.Seek(g.read[path], io.SeekStart); err != nil {
		return
	}
	for lines := bufio.NewReader(file); ; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return
		}
		g.read[path] += int64(len(line))
		record := duplex.Decode[struct {
			ID     string
			Tokens *struct{ Input, Output, Cached, Thoughts, Tool int64 }
		}](line)
		if t := record.Tokens; t != nil {
			g.used[record.ID] = runner.Usage{InputTokens: t.Input + t.Tool, CachedTokens: t.Cached, OutputTokens: t.Output + t.Thoughts}
		}
	}
}
