package profiles

import (
	"slices"
	"strings"
)

// job is a kind of work, named after the builtin role that does it.
type job string

const (
	implementing job = "worker"
	debugging    job = "debugger"
	documenting  job = "docs-writer"
	finishing    job = "pr-finisher"
	reviewing    job = "reviewer"
	planning     job = "planner"
	scouting     job = "scout"
)

func (j job) writes() bool { return j != reviewing && j != planning && j != scouting }

// force is how firmly a clause calls for its job. The firmest clause decides, and the first among equals.
type force int

const (
	silent    force = iota
	mentioned       // a bare topic: "auth diff"
	glanced         // reading, often only a first step: "look at the cache"
	reported        // a fault or wish stated as a fact: "login crashes"
	checked         // "verify that it works"
	published       // "open a PR", which yields to any other real work
	requested       // a review, plan or diagnosis
	edited          // a change to files
)

// intent is what one clause asks for, and the words that show it.
type intent struct {
	job   job
	force force
	words []string
}

func because(j job, f force, words ...string) intent { return intent{j, f, words} }

func intentOf(c clause) intent {
	switch {
	case isBan(c) || conditions.has(c[0]) && !isQuestion(c) && c[0] != "when" && c[0] != "after":
		return intent{}
	case len(c) == 2 && c[1] == ":":
		return labelIntent(c[0])
	case isQuestion(c):
		return inquiryIntent(c)
	case (isVerb(c[0]) || looksImperative(c) && !slices.ContainsFunc(c[:min(len(c), 4)], finiteVerbs.has)) && !isStatement(c):
		return requestIntent(c)
	}
	return statementIntent(c)
}

// labelIntent reads a prefix such as "fix:" or "docs:".
func labelIntent(label string) intent {
	const commitTypes vocabulary = "feat feature chore refactor perf"
	switch {
	case label == "fix" || label == "bug" || label == "bugfix" || label == "hotfix":
		return because(debugging, edited, label)
	case label == "actual" || label == "repro" || label == "symptom" || faultWords.has(label):
		return because(debugging, reported, label)
	case label == "docs":
		return because(documenting, edited, label)
	case commitTypes.has(label):
		return because(implementing, edited, label)
	case reviewVerbs.has(label) || debugVerbs.has(label) || label == "plan":
		return requestIntent(clause{label})
	}
	return intent{}
}

func requestIntent(c clause) intent {
	verb := c[0]
	object, _ := nounPhrase(c[1:])
	switch {
	case debugVerbs.hasVerb(verb):
		return because(debugging, requested, verb)
	case docsVerbs.hasVerb(verb):
		return because(documenting, edited, verb)
	case fixVerbs.hasVerb(verb) || verb == "sort" && slices.Contains(c, "out"):
		return fixIntent(c)
	case reviewVerbs.hasVerb(verb):
		return because(reviewing, requested, verb)
	case planVerbs.hasVerb(verb):
		return because(planning, requested, verb)
	case dividesWork(c) != "":
		return because(planning, requested, verb, dividesWork(c))
	case describesBehaviour(c):
		return because(implementing, edited, verb)
	case checkVerbs.hasVerb(verb):
		if in := inquiryIntent(c); in.job == debugging || in.job == scouting && asksAFact(c) {
			return in
		}
		return because(reviewing, checked, verb)
	case studyVerbs.hasVerb(verb):
		return inquiryIntent(c)
	case mannerVerbs.hasVerb(verb):
		return intent{}
	case lightVerbs.hasVerb(verb):
		if in, ok := lightIntent(c); ok {
			return in
		}
	case (verb == "handle" || verb == "complete") && (len(object) == 0 || object.head() == "it" || object.head() == "task"):
		return intent{}
	}
	if docs := docsTarget(c); docs != "" {
		return because(documenting, edited, verb, docs)
	}
	if object.head() == "comments" && (verb == "add" || verb == "write" || verb == "improve") && !slices.Contains(c, "page") {
		return because(documenting, edited, verb, "comments")
	}
	return because(implementing, edited, verb)
}

// dividesWork returns the noun of "break it into tasks" or "turn this into a plan", or "".
func dividesWork(c clause) string {
	const (
		dividing vocabulary = "break split turn divide slice convert"
		pieces   vocabulary = "task subtask ticket step milestone phase plan story spec roadmap"
	)
	if i := slices.Index(c, "into"); i > 0 && dividing.has(c[0]) {
		return pieces.first(c[i:])
	}
	return ""
}

// describesBehaviour reports whether a verb of looking says what the program
// should do, as in "show a spinner" or "validate the email field".
func describesBehaviour(c clause) bool {
	object, rest := nounPhrase(c[1:])
	switch c[0] {
	case "map":
		return rest.at(0) == "to" && c.at(1) != "out"
	case "show":
		return c.at(1) != "me" && c.at(1) != "us" && len(object) > 0
	case "validate":
		return len(object) > 0 && c.at(1) != "that" && changeIn(c) == "" && !slices.Contains(c, "against")
	case "track":
		return !slices.Contains(c, "down")
	case "tell":
		return determiners.has(c.at(1))
	}
	return len(object) > 0 && changeIn(c) == "" && (studyVerbs.has(c[0]) || checkVerbs.has(c[0])) && changesManner(c)
}

// changesManner reports whether c goes on to say how or when the program should do
// it, as in "compare them numerically instead of as text" or "check it before saving".
func changesManner(c clause) bool {
	const (
		asides vocabulary = "me us that which where whether if how why what find list"
		// A gerund from these is about the agent's own job: "check it before merging".
		ownSteps vocabulary = "merge ship release commit push answer report reply start change edit"
	)
	if slices.ContainsFunc(c, asides.has) {
		return false
	}
	for i, word := range c {
		next := c.at(i + 1)
		if word == "instead" || word == "better" && c[0] != "understand" || word == "by" && editVerbs.hasStem(next, "ing") ||
			word == "before" && strings.HasSuffix(next, "ing") && !ownSteps.hasForm(next) {
			return true
		}
	}
	return false
}

// asksAFact tells "check whether we use it" from "check that it works".
func asksAFact(c clause) bool {
	return c.at(1) == "whether" || c.at(1) == "if" || questionWords.has(c.at(1))
}

func fixIntent(c clause) intent {
	object, _ := nounPhrase(c[1:])
	if docs := docsTarget(c); docs != "" {
		return because(documenting, edited, c[0], docs)
	}
	if chore := choreNouns.first(object); chore != "" {
		return because(implementing, edited, c[0], chore)
	}
	if fault := faultIn(c[1:]); fault != "" {
		return because(debugging, edited, c[0], fault)
	}
	if c[0] == "resolve" {
		return because(implementing, edited, c[0])
	}
	return because(debugging, edited, c[0])
}

// lightIntent reads a verb such as "write" or "give" by its object. It declines if that is something to build.
func lightIntent(c clause) (intent, bool) {
	const builders vocabulary = "write create make generate put develop draft prepare produce carry"
	const executes vocabulary = "carry perform do take have"
	verb := c[0]
	object, rest := nounPhrase(c[1:])
	noun := object.head()
	switch {
	case noun == "look":
		return inquiryIntent(c.from(slices.Index(c, noun))), true
	case (verb == "get" || verb == "make") && c.at(1) != "a" && faultIn(object) != "":
		return because(debugging, edited, verb, faultIn(object)), true
	case savesToFile(rest):
		return intent{}, false
	case reviewNouns.has(noun) && (verb != "make" && verb != "get" || slices.Contains(c[1:min(len(c), 3)], "a")):
		return because(reviewing, requested, verb, noun), true
	case planNouns.hasForm(noun) && !executes.has(verb):
		return because(planning, requested, verb, noun), true
	case docsTarget(c) != "":
		return intent{}, false
	case verb == "write" && c.at(1) == "up":
		return because(documenting, edited, "write up"), true
	case verb == "work" && c.at(1) == "out":
		return inquiryIntent(c), true
	case surveyNouns.has(noun):
		return because(scouting, glanced, verb, noun), true
	case verb == "need" || verb == "want":
		return because(implementing, reported, verb, noun), true
	case verb == "suggest" || verb == "recommend":
		return because(planning, checked, verb), true
	}
	return intent{}, !builders.hasVerb(verb)
}

func savesToFile(rest clause) bool {
	const destinations vocabulary = "to in into as at under"
	for i, word := range rest {
		if next := rest.at(i + 1); destinations.has(word) && (isDocsWord(next) || strings.HasPrefix(next, literalMark) && (i == 0 || strings.Contains(next, "spec"))) {
			return true
		}
	}
	return false
}

// statementIntent reads a clause with no request: a fault, a wish or a bare topic.
func statementIntent(c clause) intent {
	const (
		wishes vocabulary = "should must"
		answer vocabulary = "answer report response reply summary output result finding plan review"
	)
	if fault := faultIn(c); fault != "" && (!slices.ContainsFunc(c, settled.has) || slices.Contains(c, "not") || slices.Contains(c, "but")) && docsSubject(c) == "" {
		return because(debugging, reported, fault)
	}
	if i := slices.Index(c, "needs"); i >= 0 {
		in := requestIntent(append(clause{"need"}, c[i+1:]...))
		if docs := docsSubject(c); docs != "" && in.job == implementing {
			in = because(documenting, reported, docs, "needs")
		}
		in.force = min(in.force, reported)
		return in
	}
	if docs := docsSubject(c); docs != "" {
		return because(documenting, mentioned, docs)
	}
	if i := slices.IndexFunc(c, wishes.has); i > 0 && answer.first(c[:i]) == "" {
		return because(implementing, reported, c[i])
	}
	if len(c) > 3 && c[0] == "this" && c[1] == "is" && c[2] == "a" {
		c = c[2:] // "this is a code review" names the topic
	}
	if slices.ContainsFunc(c, finiteVerbs.has) || c[0] == "i" || c[0] == "we" {
		return intent{}
	}
	topic, _ := nounPhrase(c)
	switch noun := topic.head(); {
	case slices.Contains(c, "eyes"):
		return because(reviewing, mentioned, "eyes")
	case noun == "merge" && topic.at(0) == "pr" && len(c) == 2:
		return because(finishing, mentioned, c...)
	case reviewNouns.has(noun) && noun != "pass" || noun == "diff" || noun == "pr":
		return because(reviewing, mentioned, noun)
	case planNouns.has(noun):
		return because(planning, mentioned, noun)
	case docsIn(topic) != "":
		return because(documenting, mentioned, docsIn(topic))
	case surveyNouns.has(noun) && noun != "list" && noun != "map":
		return because(scouting, mentioned, noun)
	}
	return intent{}
}

// faultIn returns the word of c that says something misbehaves, or "".
func faultIn(c clause) string {
	const topics vocabulary = "handling handler message code type class boundary page reporting tracker log path"
	for i, word := range c {
		switch {
		case faultWords.hasForm(word) && !topics.hasForm(c.at(i+1)) && !negations.has(c.at(i-1)),
			len(word) > len("error") && (strings.HasSuffix(word, "error") || strings.HasSuffix(word, "exception")):
			return word
		case word == "not" && auxiliaries.has(c.at(i-1)) && c[i-1] != "should" && c[i-1] != "must" && c[0] != "i" && c[0] != "we",
			word == "no" && c.at(i+1) == "longer", word == "stopped", word == "nothing" && c.at(i+1) == "happens",
			word == "instead" && c.at(i+1) == "of", word == "never" && i > 0, word == "keeps":
			return strings.TrimSpace(word + " " + c.at(i+1))
		}
	}
	return ""
}

// forbidsEdits reports whether c rules out every change: "don't change anything", but not "don't change the API".
func forbidsEdits(c clause) bool {
	const changes vocabulary = "change edit modify fix write touch implement code modification"
	if c.at(0) == "read-only" || c.head() == "read-only" && (c.at(0) == "this" || c.at(0) == "stay") {
		return true
	}
	if (planVerbs.hasVerb(c[0]) || reviewVerbs.has(c[0])) && c.at(1) == "only" {
		return true
	}
	return isBan(c) && changes.first(c) != "" && !slices.ContainsFunc(c[1:], func(word string) bool {
		return !wholeWorkspace.hasForm(word) && !negations.has(word) && word != ","
	})
}
