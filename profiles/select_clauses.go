package profiles

import (
	"path"
	"slices"
	"strings"
	"unicode"
)

// A request is stated at the start or the end of a long text; the middle is pasted material.
const (
	readHead = 6 << 10
	readTail = 2 << 10
)

// literalMark opens a word that is a code span, a quotation or a path, so that it matches no vocabulary.
const literalMark = "`"

// clause is a run of lower-case words that makes one request, question or statement.
type clause []string

// at returns word i, or "" past either end.
func (c clause) at(i int) string {
	if i < 0 || i >= len(c) {
		return ""
	}
	return c[i]
}

// from returns the words from i on.
func (c clause) from(i int) clause { return c[min(i, len(c)):] }

// clausesOf cuts text into clauses, leaving out fenced code, quoted lines and polite openings.
func clausesOf(text string) []clause {
	if len(text) > readHead+readTail {
		head, tail := text[:readHead], text[len(text)-readTail:]
		// The tail starts mid-sentence, and inside a fence if it has an odd one left to close.
		_, tail, _ = strings.Cut(tail, "\n")
		if strings.Count(tail, "```")%2 == 1 {
			_, tail, _ = strings.Cut(tail, "```")
		}
		return append(clausesOf(head), clausesOf(tail)...)
	}
	var clauses []clause
	for i, prose := range strings.Split(strings.ToLower(text), "```") {
		if i%2 == 1 {
			continue
		}
		for _, sentence := range sentencesOf(prose) {
			clauses = append(clauses, splitSentence(sentence)...)
		}
	}
	return clauses
}

func sentencesOf(prose string) []clause {
	prose = strings.NewReplacer("’", "'", "“", `"`, "”", `"`, "—", " ; ", " - ", " ; ", "\ufeff", "").Replace(prose)
	var sentences []clause
	var words clause
	end := func() {
		if len(words) > 0 {
			sentences = append(sentences, words)
		}
		words = nil
	}
	for line := range strings.Lines(prose) {
		fields := strings.Fields(line)
		if len(fields) == 0 || fields[0] == ">" {
			end()
			continue
		}
		// A wrapped line goes on with its sentence; a list item or heading starts one.
		if !unicode.IsLetter([]rune(fields[0])[0]) || !continuesOnNextLine(words, fields[0]) {
			end()
		}
		for len(fields) > 0 {
			var field string
			field, fields = nextField(fields)
			words = appendWord(words, field)
			switch trimmed := strings.TrimRight(field, `)*_"'`); {
			case field == "e.g." || field == "i.e." || field == "vs." || trimmed == "":
			case strings.HasSuffix(trimmed, ":") && len(words) > 0:
				words = append(words, ":")
				end()
			case strings.ContainsAny(trimmed[len(trimmed)-1:], ".!?;"):
				end()
			case strings.HasSuffix(trimmed, ","):
				words = append(words, ",")
			}
		}
	}
	end()
	return sentences
}

func continuesOnNextLine(words clause, next string) bool {
	last := words.at(len(words) - 1)
	return phraseEnds.has(last) || determiners.has(last) || negations.has(last) || prepositions.has(next)
}

// nextField takes one field, or all the fields of a code span or quotation.
func nextField(fields []string) (field string, rest []string) {
	if quote := fields[0][:1]; strings.Contains("`\"'", quote) && strings.Count(fields[0], quote) == 1 {
		if n := slices.IndexFunc(fields[1:], func(f string) bool { return strings.Contains(f, quote) }); n >= 0 {
			return strings.Join(fields[:n+2], " "), fields[n+2:]
		}
	}
	return fields[0], fields[1:]
}

// appendWord adds a field in its normal form: contractions spelled out, set phrases joined, literals marked.
func appendWord(words clause, field string) clause {
	word := strings.TrimFunc(field, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	if commitType, _, scoped := strings.Cut(word, "("); scoped && strings.HasSuffix(field, ":") {
		word = commitType
	}
	switch {
	case word == "" || len(words) == 0 && isNumber(word):
		return words
	case strings.Contains("`\"'", field[:1]) || strings.ContainsAny(word, "/._("):
		if name := strings.TrimSuffix(path.Base(word), path.Ext(word)); name == "readme" || name == "changelog" {
			return append(words, name)
		}
		return append(words, literalMark+word)
	case word == "can't" || word == "cannot" || word == "won't":
		return append(words, "can", "not")
	case word == "dont" || strings.HasSuffix(word, "n't"):
		return append(words, strings.TrimSuffix(strings.TrimSuffix(word, "n't"), "nt"), "not")
	}
	word, contracted, _ := strings.Cut(word, "'")
	if joined := setPhrase(words.at(len(words)-1), word); joined != "" {
		return append(words[:len(words)-1], joined)
	}
	if n := len(words) - 2; pronouns.has(words.at(n+1)) && words.at(n) == "look" && word == "over" {
		return append(words[:n], "look-over")
	}
	if contracted == "re" || contracted == "s" && (questionWords.has(word) || pronouns.has(word)) {
		return append(words, word, "is")
	}
	return append(words, word)
}

// setPhrase returns the single word that stands for a pair, or "".
func setPhrase(first, second string) string {
	switch first + " " + second {
	case "pull request", "pull requests", "merge request":
		return "pr"
	case "release notes", "break down", "look over", "double check", "sanity check", "root cause", "read only",
		"man page", "lay out", "poke holes", "once over", "doc comment", "doc comments":
		return first + "-" + second
	case "time out", "times out", "timed out", "timing out":
		return "timeout"
	case "code review":
		return "review"
	case "make sure":
		return "ensure"
	case "api reference", "cli reference", "config reference", "configuration reference":
		return "reference-manual"
	case "go through", "go over":
		return "examine"
	}
	return ""
}

func isNumber(word string) bool { return word != "" && strings.Trim(word, "0123456789") == "" }
