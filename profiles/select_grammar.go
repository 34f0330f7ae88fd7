package profiles

import (
	"slices"
	"strings"
)

// goalLabel heads a clause that states an aim: "Goal: add SSO", which is also how "we want to add SSO" is read.
const goalLabel = "goal"

// splitSentence starts a new clause at each conjunction or comma that is followed by a request.
func splitSentence(sentence clause) []clause {
	var clauses []clause
	if (sentence.at(0) == "i" || sentence.at(0) == "we") && (sentence.at(1) == "want" || sentence.at(1) == "need") && sentence.at(2) == "to" {
		clauses = append(clauses, clause{goalLabel, ":"})
	}
	current := withoutOpening(sentence)
	for i := 1; i < len(current); i++ {
		const joints vocabulary = ", and then but"
		if current[i] == "without" {
			clauses, current, i = append(clauses, current[:i]), current[i:], 0
		} else if joints.has(current[i]) {
			if next := withoutOpening(current[i+1:]); startsClause(current[:i], current[i:len(current)-len(next)], next) {
				before := current[:i:i]
				if i == 1 && isVerb(before[0]) && isVerb(next[0]) {
					// "Create and merge the PR": the verbs share an object.
					before = append(before, next[1:]...)
				}
				clauses, current, i = append(clauses, before), next, 0
			}
		}
	}
	if len(current) > 0 {
		clauses = append(clauses, current)
	}
	return clauses
}

// startsClause reports whether next, which follows before and the words of joint, stands by itself.
func startsClause(before, joint, next clause) bool {
	verb, object := next.at(0), next.at(1)
	switch {
	case isBan(next), conditions.has(verb) && slices.Contains(next, ",") && slices.Contains(joint, "and"):
		return true
	case isBan(before):
		return slices.Contains(joint, "just") || slices.Contains(joint, "only") || joint[0] == "but" ||
			before[0] == "without" && joint[0] == ","
	case joint[0] == "," && slices.Contains(joint, "you"):
		return true
	case joint[0] == "," && isQuestion(next) && !isVerb(before[0]) && verb != "which":
		return true
	case strings.HasSuffix(verb, "ing") && len(joint) == 1:
		return false
	case slices.Contains(joint, "then") || slices.Contains(joint, "please") || pronouns.has(object):
		return isVerb(verb) || looksImperative(next)
	case joint[0] == "," && conditions.has(before[0]):
		return isVerb(verb) || looksImperative(next)
	case hasInnerVerb(before):
		return false
	}
	return editVerbs.has(verb) || fixVerbs.has(verb) || looksImperative(next) || isVerb(verb) &&
		(object == "" || object == "pr" || particles.has(object) || questionWords.has(object) ||
			strings.HasPrefix(object, literalMark) || !editNounVerbs.has(verb) && !mannerVerbs.has(verb) && !isAlsoNoun(verb))
}

// hasInnerVerb reports whether a following "and VERB" would continue a verb inside
// the clause, as in "see how we add and remove listeners" or "plan how to split it and add tests".
func hasInnerVerb(c clause) bool {
	const subjects vocabulary = "we they users should can must would will"
	for i, word := range c {
		if next := c.at(i + 1); subjects.has(word) || word == "to" && isVerb(next) && !studyVerbs.has(next) {
			return true
		}
	}
	return false
}

// withoutOpening drops what comes before the request proper: "could you please", "your task is to".
func withoutOpening(c clause) clause {
	const (
		framing vocabulary = `i we you me us someone your the task job goal is would like want need have are to can
			could will should must mind be able go ahead start by please now`
		closing vocabulary = "to you mind by ahead"
	)
	for {
		if c.at(0) == "i" && c.at(1) == "like" && determiners.has(c.at(2)) {
			return append(clause{"want"}, c[2:]...)
		}
		adverb := strings.HasSuffix(c.at(0), "ly") && !isVerb(c[0]) && isVerb(c.at(1)) && c[0] != "nightly"
		if adverb || courtesies.has(c.at(0)) || c.at(0) == "," || c.at(0) == "me" || c.at(0) == "us" {
			c = c[1:]
			continue
		}
		n, request := 0, 0
		for ; framing.has(c.at(n)); n++ {
			next := c.at(n + 1)
			switch {
			case closing.has(c[n]) && n > 0 && (c[n] != "you" || !auxiliaries.has(c[0]) || c[0] != "is"),
				c.at(n-1) == "you" && auxiliaries.has(c[n]) && !determiners.has(next),
				c.at(n-1) == "we" && (c[n] == "should" || c[n] == "must"),
				c[n] == "we" && (c.at(n-1) == "can" || c.at(n-1) == "could") && editVerbs.has(next):
				request = n + 1
			case (c[n] == "i" || c[n] == "we") && (next == "need" || next == "want"):
				request = n + 1
			}
		}
		if request == 0 {
			return c
		}
		c = c[request:]
	}
}

func isVerb(word string) bool {
	const all = editVerbs + " " + editNounVerbs + " " + fixVerbs + " " + debugVerbs + " " + docsVerbs + " " +
		planVerbs + " " + reviewVerbs + " " + checkVerbs + " " + studyVerbs + " " + lightVerbs + " " +
		mannerVerbs + " " + pullRequestVerbs
	return all.hasVerb(word)
}

func isAlsoNoun(verb string) bool {
	const nouns vocabulary = "review audit plan design spec scope map search list report trace check debug document work"
	return nouns.has(verb) || editNounVerbs.has(verb) || mannerVerbs.has(verb)
}

// looksImperative recognises a request by its shape, whether or not the verb is known: "memoize the selector".
func looksImperative(c clause) bool {
	const notVerbs = determiners + " " + phraseEnds + " " + auxiliaries + " " + negations +
		" i we you they it there here given since although especially like only even within during via per"
	verb := c.at(0)
	if strings.HasSuffix(verb, "ify") || len(verb) > len("size") && strings.HasSuffix(verb, "ize") {
		return len(c) > 1
	}
	inflected := strings.HasSuffix(verb, "ed") || strings.HasSuffix(verb, "ly") || strings.HasSuffix(verb, "ing") ||
		strings.HasSuffix(verb, "s") && !strings.HasSuffix(verb, "ss")
	return (determiners.has(c.at(1)) || pronouns.has(c.at(1)) || c.at(1) == "up" || c.at(1) == "out") &&
		(isVerb(verb) || !inflected && !notVerbs.has(verb) && c[1] != "that" && !strings.HasPrefix(verb, literalMark))
}

func isBan(c clause) bool {
	return negations.has(c.at(0)) || c.at(0) == "do" && c.at(1) == "not" ||
		(c.at(0) == "make" || c.at(0) == "change") && (c.at(1) == "no" || c.at(1) == "nothing")
}

func isQuestion(c clause) bool {
	const subjects vocabulary = "i we you they it there"
	switch first := c.at(0); first {
	case "when":
		return auxiliaries.has(c.at(1))
	case "do", "have":
		return subjects.has(c.at(1))
	default:
		return questionWords.has(first) || auxiliaries.has(first) && c.at(1) != "not"
	}
}

// isStatement reports whether a clause that opens with a possible verb has a subject instead.
func isStatement(c clause) bool {
	if !isAlsoNoun(c.at(0)) && !strings.HasSuffix(c.at(0), "ing") && isVerb(c.at(0)) {
		return false
	}
	for _, word := range c[1:min(len(c), 5)] {
		if finiteVerbs.has(word) {
			return true
		}
		if determiners.has(word) || phraseEnds.has(word) && word != "by" {
			break
		}
	}
	return false
}

// nounPhrase splits off the noun phrase that opens c, without particles, articles and numbers.
func nounPhrase(c clause) (phrase, rest clause) {
	for particles.has(c.at(0)) {
		c = c[1:]
	}
	for i, word := range c {
		// A participle or an article after the noun starts a new phrase: "a guide showing the setup".
		next := c.at(i + 1)
		modifies := len(phrase) > 0 && (word == "up" || strings.HasSuffix(word, "ing") && (determiners.has(next) || questionWords.has(next)))
		if modifies || phraseEnds.has(word) && (i > 0 || word != "that") {
			return phrase, c[i:]
		}
		if !determiners.has(word) && !isNumber(word) && word != ":" {
			phrase = append(phrase, word)
		}
	}
	return phrase, nil
}

// head is the noun that a phrase is about: "button" in "merge pr button".
func (c clause) head() string { return c.at(len(c) - 1) }
