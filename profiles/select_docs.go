package profiles

import (
	"path"
	"slices"
	"strings"
)

// docsTarget returns the documentation that a request writes to, or "".
func docsTarget(c clause) string {
	object, rest := nounPhrase(c[1:])
	docs := docsIn(object)
	for docs == "" && prepositions.has(rest.at(0)) && rest[0] != "from" && c[0] != "implement" {
		object, rest = nounPhrase(rest[1:])
		docs = docsIn(object)
	}
	return docs
}

// docsIn returns the word that makes a noun phrase documentation: "readme section", but not "docs build".
func docsIn(phrase clause) string {
	for i := len(phrase) - 1; i >= 0; i-- {
		if isDocsWord(phrase[i]) {
			return phrase[i]
		}
		if !docsParts.hasForm(phrase[i]) {
			break
		}
	}
	return ""
}

// docsSubject returns the documentation that a statement or a review is about, or "".
func docsSubject(c clause) string {
	if reviewVerbs.has(c[0]) || checkVerbs.has(c[0]) {
		return docsTarget(c)
	}
	const predicates = finiteVerbs + " still only mentions says refers lists describes lacks"
	if i := slices.IndexFunc(c, predicates.has); i > 0 {
		return docsTarget(append(clause{""}, c[:i]...))
	}
	return ""
}

func isDocsWord(word string) bool {
	const extensions vocabulary = ".md .mdx .rst .adoc"
	return docsNouns.hasForm(word) || extensions.has(path.Ext(word)) || strings.HasPrefix(word, literalMark+"docs/")
}
