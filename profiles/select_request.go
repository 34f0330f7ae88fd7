package profiles

import "slices"

// readRequest returns what text asks for, and its clauses up to the one that decides.
func readRequest(text string) (intent, []clause) {
	clauses := clausesOf(text)
	intents := intentsOf(clauses)
	// Publishing cannot be undone, so even unread text rules it out.
	doubtful := len(text) > readHead+readTail || !onlyPublishes(clauses, intents)
	readOnly := slices.ContainsFunc(clauses, forbidsEdits) &&
		slices.ContainsFunc(intents, func(in intent) bool { return in.force >= glanced && in.force < edited })
	var best intent
	said := clauses
	for i, in := range intents {
		// A ban on changing code still leaves docs and tests to write.
		banned := readOnly && in.force == edited && in.job != documenting && vocabulary("test").first(clauses[i]) == ""
		if !banned && (in.job != finishing || !doubtful) && in.force > best.force {
			best, said = inLightOf(best, clauses[:i], in, clauses[i]), clauses[:i+1]
		}
	}
	return best, said
}

func intentsOf(clauses []clause) []intent {
	intents := make([]intent, len(clauses))
	publishes, listsTopics := false, false
	for i, c := range clauses {
		in := intentOf(c)
		if noun := publishedBy(c, clauses[:i]); noun != "" && !isStatement(c) {
			in, publishes = because(finishing, published, c[0], noun), true
		}
		// After "review these changes:" or "plan this:", "add retries" is the topic and no order.
		if listsTopics && in.job == implementing {
			continue
		}
		listsTopics = c.head() == ":" && in.force == requested && !in.job.writes()
		intents[i] = in
	}
	for i, c := range clauses {
		// An aim followed by a request for a plan is what to plan.
		if i > 0 && clauses[i-1][0] == goalLabel && slices.ContainsFunc(intents[i+1:], asksForPlan) {
			intents[i] = intent{}
		}
		if publishes && (intents[i].job == implementing || intents[i].job == documenting) && tendsPullRequest(c) {
			intents[i] = intent{}
		}
	}
	return intents
}

func asksForPlan(in intent) bool {
	return in.job == planning && in.force == requested && (in.words[0] == "plan" || in.words[0] == "propose" || len(in.words) > 1)
}

// inLightOf lets the clauses before c, and their intent, say what c's request is about.
func inLightOf(earlier intent, before []clause, in intent, c clause) intent {
	if len(before) == 0 || in.job == documenting {
		return in
	}
	object, rest := nounPhrase(c[1:])
	refersBack := len(object)+len(rest) == 0 || pronouns.has(c.at(1)) && (len(object) == 0 || !determiners.has(c[1]))
	if in.force != edited {
		return inquiryInLightOf(before, in, refersBack)
	}
	switch docs := docsSubject(before[0]); {
	case earlier.job == debugging && in.job == implementing && (earlier.force == requested || refersBack):
		// "Find out why it hangs and add a test" is still a diagnosis.
		return because(debugging, edited, earlier.words...)
	case docs != "" && (refersBack || earlier.job == documenting && c[0] != "implement"):
		return because(documenting, edited, c[0], docs)
	case earlier.job == reviewing:
		// "Review it and fix what you find" has no failure to reproduce.
		in.job = implementing
	}
	return in
}

func inquiryInLightOf(before []clause, in intent, refersBack bool) intent {
	if in.job != scouting && (in.job != debugging || in.words[0] != "what") {
		return in
	}
	for _, c := range before {
		if slices.Contains(c, "reviewer") {
			return because(reviewing, checked, "reviewer")
		}
		if change := changeIn(c); change != "" && faultIn(c) == "" {
			return because(reviewing, checked, in.words[0], change)
		}
	}
	if in.words[0] == "investigate" && refersBack {
		// What is handed over with a bare "investigate" is a symptom.
		return because(debugging, requested, "investigate")
	}
	return in
}
