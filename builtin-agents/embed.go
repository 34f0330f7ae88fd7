// Package builtinagents holds the role definitions that ship with deputy.
package builtinagents

import "embed"

// Files has one Markdown file per builtin role, named after its id.
//
//go:embed *.md
var Files embed.FS
