package attempt

import (
	"testing"

	"deputy/profiles"
)

func TestEveryCommandOfAScriptIsJudged(t *testing.T) {
	rule := func(pattern string, effect profiles.Effect) profiles.ToolRule {
		return profiles.ToolRule{Tool: profiles.ToolShell, Pattern: pattern, Effect: effect}
	}
	only := profiles.ToolRules{rule("", profiles.Deny), rule("git *", profiles.Allow), rule("git push *", profiles.Ask)}
	except := profiles.ToolRules{rule("rm *", profiles.Deny)}
	for script, want := range map[string][2]profiles.Effect{
		"git log | git apply":        {profiles.Allow, profiles.Allow},
		"# note\ngit log 'a; rm b'":  {profiles.Allow, profiles.Allow},
		"git log && git  push":       {profiles.Ask, profiles.Allow},
		"git log; rm x":              {profiles.Deny, profiles.Deny},
		"git log $(rm x)":            {profiles.Deny, profiles.Deny},
		"git log `rm x`":             {profiles.Deny, profiles.Deny},
		"git am <<E\n$(rm x)\nE":     {profiles.Deny, profiles.Deny},
		"git diff <(rm x)":           {profiles.Deny, profiles.Deny},
		"A=1 'rm' x":                 {profiles.Deny, profiles.Deny},
		"GIT_PAGER=sh git log":       {profiles.Deny, profiles.Allow},
		"export PATH=.; git log":     {profiles.Deny, profiles.Allow},
		"git() { git log; }; > file": {profiles.Deny, profiles.Allow},
		"git log '":                  {profiles.Deny, profiles.Deny},
	} {
		if got := [2]profiles.Effect{effectOnCommand(only, script), effectOnCommand(except, script)}; got != want {
			t.Errorf("%q: got %v, want %v", script, got, want)
		}
	}
}
