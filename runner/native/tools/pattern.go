package tools

import (
	"bytes"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
)

// pattern is what a search looks for.
type pattern struct {
	*regexp.Regexp
	// needles are texts of which every match holds one. Looking for them first is many times faster.
	needles []needle
}

type needle struct {
	text    []byte
	anyCase bool
}

func compilePattern(expression string) (*pattern, error) {
	compiled, err := regexp.Compile(expression)
	if err != nil {
		return nil, err
	}
	tree, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return nil, err
	}
	return &pattern{compiled, needlesOf(tree)}, nil
}

// needlesOf returns nil if a match need hold no particular text.
func needlesOf(tree *syntax.Regexp) (needles []needle) {
	switch tree.Op {
	case syntax.OpLiteral:
		if tree.Flags&syntax.FoldCase == 0 {
			return []needle{{text: []byte(string(tree.Rune))}}
		}
		return []needle{{text: []byte(strings.ToLower(strings.ToUpper(string(tree.Rune)))), anyCase: true}}
	case syntax.OpCapture, syntax.OpPlus:
		return needlesOf(tree.Sub[0])
	case syntax.OpConcat:
		for _, part := range tree.Sub {
			if found := needlesOf(part); shortest(found) > shortest(needles) {
				needles = found
			}
		}
	case syntax.OpAlternate:
		for _, choice := range tree.Sub {
			found := needlesOf(choice)
			if found == nil {
				return nil
			}
			needles = append(needles, found...)
		}
	}
	return needles
}

func shortest(needles []needle) int {
	if needles == nil {
		return 0
	}
	return len(slices.MinFunc(needles, func(a, b needle) int { return len(a.text) - len(b.text) }).text)
}

func (p *pattern) mayMatch(content []byte) bool {
	var folded []byte
	return p.needles == nil || slices.ContainsFunc(p.needles, func(n needle) bool {
		if !n.anyCase {
			return bytes.Contains(content, n.text)
		}
		if folded == nil {
			folded = bytes.ToLower(bytes.ToUpper(content))
		}
		return bytes.Contains(folded, n.text)
	})
}
