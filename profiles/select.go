package profiles

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// Selection is the role picked for an objective, and why.
type Selection struct {
	Role   string `json:"role"`
	Reason string `json:"reason"`
}

// Select picks one of roles for `role: auto`. The objective decides; context is
// read only when the objective asks for nothing recognisable, and never picks
// pr-finisher. With no signal, or when the fitting role is absent or cannot
// write what the job needs, the answer is worker. The result does not depend on
// the order of roles, and the time does not depend on the length of the texts.
func Select(roles []Profile, objective, context string) Selection {
	source := "objective"
	in, said := readRequest(objective)
	if in.force == silent {
		if fromContext, more := readRequest(context); fromContext.force != silent && fromContext.job != finishing {
			source, in, said = "context", fromContext, append(said, more...)
		} else {
			in.job = implementing
		}
	}
	if id, tag := specialist(roles, in, said); id != "" {
		return Selection{id, fmt.Sprintf("The task matches this role's tag %s.", quoteWords(tag))}
	}
	if in.force == silent {
		return Selection{string(implementing), "No words call for another role, so worker is the fallback."}
	}
	usable := func(p Profile) bool { return p.ID == string(in.job) && (p.Access != ReadOnly || !in.job.writes()) }
	if in.job != implementing && !slices.ContainsFunc(roles, usable) {
		return Selection{string(implementing), fmt.Sprintf("No usable %s role, so worker is the fallback.", in.job)}
	}
	return Selection{string(in.job), fmt.Sprintf("The %s says %s.", source, quoteWords(in.words...))}
}

// Select is [Select] among the catalog's roles. A builtin role that a file has
// broken is still picked, so that [Catalog.Get] reports it and no other does its job unasked.
func (c *Catalog) Select(objective, context string) Selection {
	roles := c.All()
	for _, problem := range c.Problems() {
		if slices.Contains([]job{debugging, documenting, finishing, reviewing, planning, scouting}, job(problem.ID)) {
			roles = append(roles, Profile{ID: problem.ID})
		}
	}
	return Select(roles, objective, context)
}

// quoteWords names the deciding words, cut so that a reason stays one short line.
func quoteWords(words ...string) string {
	var quoted []string
	for _, word := range words {
		if word = strings.Map(printable, strings.TrimPrefix(word, literalMark)); word != "" {
			quoted = append(quoted, fmt.Sprintf(`"%.20s"`, word))
		}
	}
	return strings.Join(quoted, " and ")
}

func printable(r rune) rune {
	if unicode.IsPrint(r) {
		return r
	}
	return -1
}
