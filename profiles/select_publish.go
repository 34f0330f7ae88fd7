package profiles

import (
	"slices"
	"strings"
)

// publishedBy returns what c asks to push, open or merge, or "". It is strict, because
// that cannot be undone: the pull request or branch must be the verb's own object.
func publishedBy(c clause, earlier []clause) string {
	verb := c[0]
	object, rest := nounPhrase(c[1:])
	noun := object.head()
	if noun == "it" || noun == "" {
		noun = antecedent(earlier)
	}
	switch {
	case verb == "push" && (noun == "branch" || noun == "commit" || noun == "pr" || rest.at(1) == "origin"):
		return noun
	case verb == "get" && object.head() == "merged" && object.at(len(object)-2) == "pr":
		return "pr"
	case !pullRequestVerbs.has(verb) || noun != "pr":
		return ""
	case rest.at(0) == "that" || rest.at(0) == "which" || rest.at(0) == "to" && isVerb(rest.at(1)):
		return "" // "a PR that adds retries" has yet to be written
	case verb == "open" && (object.head() != "pr" || isNumber(c.at(slices.Index(c, "pr")+1))):
		return "" // to open one that exists is to look at it
	case object.head() != "pr" && (verb == "make" || verb == "create" || verb == "put" || rest.at(0) == "with"):
		return ""
	}
	return noun
}

// antecedent returns "pr" or "commit" if that is what "it" stands for after these clauses, else "".
func antecedent(earlier []clause) string {
	for _, c := range slices.Backward(earlier[max(0, len(earlier)-3):]) {
		if slices.Contains(c, "pr") {
			return "pr"
		}
		if c[0] == "commit" {
			return "commit"
		}
	}
	return ""
}

// tendsPullRequest reports whether c is a chore around a pull request, which is no work of its own.
func tendsPullRequest(c clause) bool {
	const (
		steps  vocabulary = "run rerun commit push stage wait watch ensure squash assign request"
		things vocabulary = `branch pr title description template label reviewer url link body commit message
			its remote local feature new merged source repo good clear short`
	)
	object, _ := nounPhrase(c[1:])
	if steps.has(c[0]) || (c[0] == "wrap" || c[0] == "clean") && len(withoutLabel(c)) <= 3 && slices.Contains(c, "up") {
		return true
	}
	named := slices.Contains(object, "branch") || slices.Contains(object, "pr") || slices.Contains(object, "commit")
	return named && isVerb(c[0]) && !fixVerbs.has(c[0]) && !slices.ContainsFunc(object, func(word string) bool {
		return !things.hasForm(word) && !strings.HasPrefix(word, literalMark)
	})
}

// onlyPublishes reports whether nothing else in a text casts doubt on its request to publish:
// no fault, no wish, no request just to look, and no earlier step that might be work to do.
func onlyPublishes(clauses []clause, intents []intent) bool {
	request := slices.IndexFunc(intents, func(in intent) bool { return in.job == finishing })
	for i, c := range clauses {
		in := intents[i]
		if in.force == reported || in.force == glanced && c[0] != "tell" {
			return false
		}
		isBackground := isBan(c) || conditions.has(c[0]) || len(withoutLabel(c)) == 1 || c[0] == "i" || c[0] == "we" ||
			slices.ContainsFunc(c, settled.has) || !isVerb(c[0]) && slices.ContainsFunc(c, finiteVerbs.has)
		if i < request && in.force == silent && !isBackground && !tendsPullRequest(c) {
			return false
		}
	}
	return true
}

func withoutLabel(c clause) clause {
	if c.head() == ":" {
		return c[:len(c)-1]
	}
	return c
}
