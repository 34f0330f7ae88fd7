package profiles

import "slices"

// inquiryIntent reads a question, or a request to look, by what it wants to
// learn: a cause, a way forward, a judgement, or else plain facts.
func inquiryIntent(c clause) intent {
	const (
		diagnosing vocabulary = "investigate figure track look dig hunt determine analyze analyse examine trace find"
		explaining vocabulary = "explain describe summarize summarise walk"
		causes     vocabulary = "cause root-cause culprit"
		rationale  vocabulary = "we choose chose chosen use need exist have designed added"
		locating   vocabulary = "how where which who when"
	)
	verb := c[0]
	object, rest := nounPhrase(c[1:])
	fault, flaw, change := faultIn(c[1:]), flawIn(c), changeIn(c)
	wantsFacts := explaining.has(verb) || locating.has(verb) || len(object) == 0 && locating.has(rest.at(0)) ||
		verb == "look" && c.at(1) == "up"
	switch {
	case explaining.has(verb) && savesToFile(rest) && docsTarget(c) != "":
		return because(documenting, edited, verb, docsTarget(c))
	case fault != "" && object.head() == "source":
		return because(debugging, requested, verb, fault)
	case causes.first(c) != "" && change == "":
		return because(debugging, requested, verb, causes.first(c))
	case slices.Contains(c, "why") && (fault != "" || rationale.first(c) == "" && !explaining.has(verb)):
		return because(debugging, requested, "why", fault)
	case adviceIn(c) != "":
		return because(planning, requested, verb, adviceIn(c))
	case wantsFacts:
	case change != "":
		return because(reviewing, checked, verb, change)
	case fault != "" && (verb == "what" || diagnosing.hasVerb(verb) && faultIn(object) != "" && flaw == ""):
		return because(debugging, requested, verb, fault)
	case flaw != "":
		return because(reviewing, checked, verb, flaw)
	case fault != "" && diagnosing.hasVerb(verb) && (verb != "find" || c.at(1) == "out"):
		return because(debugging, requested, verb, fault)
	case verb == "report", verb == "look" && len(object)+len(rest) == 0, verb == "see":
		return intent{}
	}
	return because(scouting, glanced, verb)
}

// adviceIn returns the word by which c asks what to do next, as in "how should we" or "the best way", or "".
func adviceIn(c clause) string {
	const ways vocabulary = "approach strategy plan option way work step"
	for i, word := range c[:min(len(c), 8)] {
		switch next := c.at(i + 1); {
		case word == "should" && (next == "we" || next == "i"),
			word == "would" && (next == "you" || next == "we" || next == "it"),
			word == "best", word == "cleanest", word == "recommend":
			return word
		case word == "how" && (next == "to" && (editVerbs.has(c.at(i+2)) || editNounVerbs.has(c.at(i+2))) || next == "could" || next == "can" && c.at(i+2) == "we"):
			return next
		case ways.hasForm(word) && (next == "for" || next == "to") && !questionWords.has(c.at(1)) && !isQuestion(c):
			return word
		}
	}
	return ""
}

// flawIn returns the word by which c asks for a judgement, as in "any bugs" or "is it safe", or "".
func flawIn(c clause) string {
	const verdicts vocabulary = "safe secure correct correctly ready sound right wrong ok okay good reasonable idiomatic sufficient match meet sense think thread-safe"
	for i, word := range c {
		plural := flawNouns.hasForm(word) && !flawNouns.has(word)
		sought := flawNouns.hasForm(word) && (slices.Contains(c[:i], "for") || slices.Contains(c[:i], "any") || c[0] == "is")
		judged := verdicts.hasForm(word) && (isQuestion(c) || slices.Contains(c[:i], "if") || slices.Contains(c[:i], "whether"))
		if plural || sought || judged {
			return word
		}
	}
	return ""
}

// changeIn returns the word by which c points at work that someone has done, as in "my patch", or "".
func changeIn(c clause) string {
	const (
		pointers vocabulary = "this these my latest last recent new"
		works    vocabulary = "change commit branch fix implementation refactor work"
	)
	for i, word := range c {
		if changeNouns.has(word) && c.at(i-1) != "a" && !slices.Contains(c[:i], "that") || works.hasForm(word) && pointers.has(c.at(i-1)) && (word != "work" || c[i-1] == "my") {
			return word
		}
	}
	return ""
}
