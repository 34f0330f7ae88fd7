package agent_test

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"log"

	"deputy/profiles"
	"deputy/runner"
	"deputy/runner/agent"
)

// The examples run on the built-in loop against a scripted model at modelURL.
// Leave Provider out to run them on Claude Code.
func provider() *profiles.Provider { return &profiles.Provider{BaseURL: modelURL, Model: "scripted"} }

func Example() {
	role, err := agent.Load("testdata/linter.agent.json", "")
	if err != nil {
		log.Fatal(err)
	}
	lint := func(_ context.Context, in struct{ File string }) (string, error) { return in.File + " is clean", nil }
	session, err := agent.Open(role, agent.Config{
		Provider:  provider(),
		Variables: map[string]string{"language": "Go"},
		Handlers:  map[string]agent.Handler{"lint": agent.Typed(lint)},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer session.Close()

	for event, err := range session.Send(context.Background(), `Lint {"file": "main.go"}`) {
		switch {
		case err != nil:
			fmt.Println(err)
		case event.Kind == runner.EventToolCall:
			fmt.Println("calling", event.Tool)
		case event.Kind == runner.EventThreshold:
			fmt.Println(event.Threshold.Metric, "reached", event.Threshold.Threshold)
		case event.Kind == agent.EventAnswer:
			fmt.Println(event.Text)
		}
	}
	// Output:
	// calling mcp__checks__lint
	// tokens reached 2000
	// Tool mcp__checks__lint completed: main.go is clean
}

func ExampleSession_Ask() {
	role, err := agent.Load("scout", "")
	if err != nil {
		log.Fatal(err)
	}
	session, err := agent.Open(role, agent.Config{Provider: provider()})
	if err != nil {
		log.Fatal(err)
	}
	defer session.Close()

	for _, message := range []string{"one", "two"} {
		fmt.Println(session.Ask(context.Background(), message))
	}
	// Output:
	// I heard one <nil>
	// I heard one, two <nil>
}

func ExampleSession_Send_cancel() {
	session, err := agent.Open(profiles.Profile{Instructions: "Be patient."}, agent.Config{Provider: provider()})
	if err != nil {
		log.Fatal(err)
	}
	defer session.Close()

	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	for event, err := range session.Send(ctx, "Think forever") {
		if event.Kind == runner.EventConversation {
			cancel()
		}
		if err != nil {
			fmt.Println(errors.Is(err, context.Canceled))
		}
	}
	// Output: true
}

//go:embed testdata
var embedded embed.FS

func ExampleDiscover() {
	found, warnings, err := agent.Discover(agent.Sources{Paths: []string{"testdata"}, FS: []fs.FS{embedded}})
	if err != nil {
		log.Fatal(err)
	}
	for _, role := range found {
		fmt.Println(role.ID, role.Version, role.Variables)
	}
	fmt.Println(len(warnings), "later file passed over")
	// Output:
	// linter 1.0.0 [language]
	// 1 later file passed over
}
