package access

import (
	"slices"
	"strings"

	"deputy/internal/sandbox"
	"deputy/internal/sandbox/wrapper"
	"deputy/profiles"
	"deputy/runner"
)

// marker starts the comment with which a command asks for more. It works in any agent's shell tool.
const marker = "# deputy-allow:"

const howToAsk = "\n[deputy] The sandbox may have blocked this. A command can write only the task's own files and $TMPDIR, " +
	"has no network, and reaches only servers that it starts itself. If the task needs more, run the command again with the first line\n" +
	marker + " WHAT\nwhere WHAT is one or more of: network, git, localhost:PORT, an /absolute/path to write. " +
	"Your caller is then asked, for that one run."

const howToAllow = "\n[deputy] The sandbox may have blocked this. Whoever submits the task can open more with " +
	"`allow` (network, git, localhost:PORT), and the user with sandbox.writable in the config."

func (p *Policy) ruleOnCommand(action runner.Action) ruling {
	if !p.confines() {
		return ruling{ask: !p.full()}
	}
	allow, paths := slices.Clone(action.Allow), slices.Clone(action.Paths)
	first, _, _ := strings.Cut(strings.TrimSpace(action.Text), "\n")
	if words, asks := strings.CutPrefix(first, marker); asks {
		for _, word := range wrapper.Split(words) {
			if word = strings.TrimSuffix(word, ","); strings.HasPrefix(word, "/") {
				paths = append(paths, word)
			} else {
				allow = append(allow, word)
			}
		}
	}
	if err := (profiles.Settings{Allow: allow}).Validate(); err != nil {
		return refuse("The command was not run: %v. A path to write must be absolute.", err)
	}
	opened := runner.Opening{Allow: without(allow, func(word string) bool { return slices.Contains(p.scope.Allow, word) })}
	for _, name := range paths {
		path, err := realPath(p.absolute(name))
		if err == nil && canWrite(p.rules(Tool, runner.Opening{}), path) {
			continue
		}
		if r := p.ruleOnOpening(path); r.refusal != "" {
			return r
		}
		if err != nil || !exists(path) {
			return refuse("The command was not run: %s does not exist. Ask for the folder that is to hold it.", name)
		}
		opened.Paths = append(opened.Paths, path)
	}
	if isNothing(opened) {
		return ruling{}
	}
	if err := p.check(Tool, p.existing(Tool, opened)); err != nil {
		return refuse("The command was not run: %v. Ask for something else.", err)
	}
	return ruling{ask: true, opened: opened}
}

func isNothing(opened runner.Opening) bool { return len(opened.Allow)+len(opened.Paths) == 0 }

// hint returns how to get more, if a failed command's output reads as if it was blocked.
func (p *Policy) hint(use Use, output string) string {
	switch {
	case !p.confines() || !sandbox.LooksBlocked(output):
		return ""
	case use == Tool:
		return howToAsk
	}
	return howToAllow
}
