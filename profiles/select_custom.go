package profiles

import (
	"slices"
	"strings"
	"unicode"
)

// specialist returns the custom role that suits the job and has the most tags
// named in clauses, with one of those tags. The lowest id breaks a tie.
func specialist(roles []Profile, in intent, clauses []clause) (id, tag string) {
	var said []string
	for _, c := range clauses {
		if !isBan(c) {
			said = append(said, termsOf(strings.Join(c, " "))...)
		}
	}
	most := 0
	for _, role := range roles {
		if !suits(role, in) {
			continue
		}
		named := slices.DeleteFunc(topicsOf(role), func(topic string) bool { return !mentions(said, termsOf(topic)) })
		if len(named) > most || len(named) == most && most > 0 && role.ID < id {
			id, tag, most = role.ID, named[0], len(named)
		}
	}
	return id, tag
}

// suits reports whether role is a custom one that can do the job and is meant for its kind.
func suits(role Profile, in intent) bool {
	const builtin vocabulary = "worker debugger docs-writer pr-finisher reviewer planner scout coordinator parent"
	// Another program's agent was not written for this choice, and may need variables or a runtime that the caller lacks.
	if role.Format.IsForeign() {
		return false
	}
	publishes := slices.Contains(role.Allow, "git")
	if builtin.has(role.ID) || role.Delegates || role.Access == Full || publishes != (in.job == finishing) ||
		role.Access == ReadOnly && in.job.writes() {
		return false
	}
	if len(in.words) > 0 && slices.Contains(topicsOf(role), in.words[0]) {
		return true
	}
	var jobs []job
	for _, term := range termsOf(role.ID + " " + strings.Join(role.Tags, " ")) {
		if j := jobNamed(term); j != "" {
			jobs = append(jobs, j)
		}
	}
	if len(jobs) > 0 {
		return slices.Contains(jobs, in.job)
	}
	return role.Access == ReadOnly || publishes || in.job == implementing || in.job == debugging
}

// jobNamed returns the kind of work that a word of an id or tag names, or "" for a subject.
func jobNamed(term string) job {
	names := func(v vocabulary) bool { return v.hasForm(term) || v.hasStem(term, "er") || v.hasStem(term, "or") }
	switch {
	case names("review audit critic"):
		return reviewing
	case names("plan architect"):
		return planning
	case names("scout explore inspect research"):
		return scouting
	case names("debug bug"):
		return debugging
	case names("doc documentation"):
		return documenting
	case names("work implement implementation coding"):
		return implementing
	}
	return ""
}

// topicsOf returns what sets a role apart from the builtin one: its tags and id, less the words for its job.
func topicsOf(role Profile) []string {
	const titles vocabulary = "agent expert specialist engineer developer dev writer fixer helper code"
	var topics []string
	for _, label := range append(slices.Clone(role.Tags), role.ID) {
		terms := slices.DeleteFunc(termsOf(label), func(term string) bool { return jobNamed(term) != "" || titles.has(term) })
		if topic := strings.Join(terms, " "); topic != "" && !slices.Contains(topics, topic) {
			topics = append(topics, topic)
		}
	}
	return topics
}

// mentions reports whether said holds terms in a row, in any inflection.
func mentions(said, terms []string) bool {
	alike := func(a, b string) bool { return vocabulary(a).hasForm(b) || vocabulary(b).hasForm(a) }
	for i := 0; i+len(terms) <= len(said); i++ {
		if slices.EqualFunc(said[i:i+len(terms)], terms, alike) {
			return true
		}
	}
	return false
}

func termsOf(text string) []string {
	return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '+' && r != '#'
	})
}
