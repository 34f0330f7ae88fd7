package attempt

import (
	"cmp"
	"slices"
	"strings"

	"deputy/runner"
)

// Emit implements [runner.Host].
func (a *Attempt) Emit(event runner.Event) {
	a.watchdog.touch()
	event.Text = a.redact.Replace(event.Text)
	responded := event.Kind == runner.EventText || event.Kind == runner.EventToolCall

	a.mu.Lock()
	agent := &a.plan.Agent
	a.spoke = a.spoke || event.Kind == runner.EventText
	if event.Kind == runner.EventConversation && a.plan.Adapter.Traits().Resumes {
		a.offered = event.Text
	}
	if event.Usage != nil {
		agent.Spent = agent.Spent.Plus(*event.Usage)
		if agent.MaxCostUSD > event.Usage.Cost() {
			agent.MaxCostUSD -= event.Usage.Cost()
		}
	}
	resumable := responded && a.offered != "" && a.offered != agent.Conversation
	if resumable {
		agent.Conversation = a.offered
	}
	conversation := agent.Conversation
	a.mu.Unlock()

	if resumable {
		a.supervisor.Resumable(conversation)
	}
	if responded && conversation != "" {
		a.supervisor.Read(a.inbox.responded())
		// A message that came while the agent was starting need not wait for the turn's end.
		if !a.inbox.empty() {
			go a.inbox.steer()
		}
	}
	a.supervisor.Record(event)
}

// minSecret keeps a password such as "postgres" from being struck out wherever the word occurs.
const minSecret = 12

// secretsOf returns what replaces the values of secret variables with their
// names, since a child may print them and its words are stored.
func secretsOf(env []string) *strings.Replacer {
	var secrets [][2]string
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		if len(value) >= minSecret && value[0] != '/' && slices.ContainsFunc(strings.Split(strings.ToUpper(name), "_"), isSecretWord) {
			secrets = append(secrets, [2]string{value, "[$" + name + "]"})
		}
	}
	// The longest first, in case one is the start of another.
	slices.SortFunc(secrets, func(a, b [2]string) int { return cmp.Compare(len(b[0]), len(a[0])) })
	var pairs []string
	for _, secret := range secrets {
		pairs = append(pairs, secret[:]...)
	}
	return strings.NewReplacer(pairs...)
}

func isSecretWord(word string) bool {
	switch word {
	case "KEY", "APIKEY", "TOKEN", "SECRET", "PASSWORD", "PGPASSWORD", "PASSWD", "PASS", "PAT", "CREDENTIALS":
		return true
	}
	return false
}
