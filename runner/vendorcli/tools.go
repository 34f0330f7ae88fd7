package vendorcli

import (
	"cmp"

	"deputy/internal/environ"
	"deputy/runner"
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

// Bash returns the host's shell for a program that writes its commands for bash, or nil if they are not to be confined.
func Bash(spec runner.Spec, host runner.Host) (runner.Shell, error) {
	program, err := environ.LookPath(spec.Env, "", "bash")
	if err != nil {
		program = "/bin/bash"
	}
	return host.Shell(runner.ShellOptions{Program: program})
}
