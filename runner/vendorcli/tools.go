package vendorcli

import (
	"cmp"

	"deputy/runner/duplex"
)

// CallText is the text of a [runner.EventToolCall] for a tool's JSON input.
func CallText(input []byte) string {
	fields := duplex.Decode[struct {
		Command, Path string
		FilePath      string `json:"file_path"`
	}](input)
	return cmp.Or(fields.Command, fields.Path, fields.FilePath, string(input))
}
