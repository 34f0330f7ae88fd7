// Package vendorcli holds what the adapters of vendors' programs share: their
// command and version, their tool calls, and the commands that those run.
package vendorcli

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"deputy/runner"
	"deputy/runner/proc"
)

const maxVersionBytes = 4 << 10

// CommandOr returns command, or the program alone if that is empty.
func CommandOr(command []string, program string) []string {
	if len(command) == 0 {
		return []string{program}
	}
	return command
}

// Version runs a program with --version, and returns what it printed, or "" if it failed.
func Version(ctx context.Context, start func(runner.Command) (*proc.Process, error), program runner.Command) (string, error) {
	program.Args = append(slices.Clone(program.Args), "--version")
	p, err := start(program)
	if err != nil {
		return "", err
	}
	defer p.Stdout.Close()
	defer context.AfterFunc(ctx, p.End)()
	_ = p.Stdin.Close()
	printed, _ := io.ReadAll(io.LimitReader(p.Stdout, maxVersionBytes)) // the exit status tells of a failure
	_, _ = io.Copy(io.Discard, p.Stdout)
	if !p.Exit().Success() {
		return "", context.Cause(ctx)
	}
	return string(printed) + p.Stderr(), nil
}

// Number returns the first version number in text, or "".
func Number(text string) string { return regexp.MustCompile(`\d+\.\d+\.\d+`).FindString(text) }

// TooOld returns a [runner.NotInstalled] error if text names a version before oldest.
func TooOld(traits runner.Traits, text, oldest string) error {
	version := Number(text)
	if version == "" || slices.Compare(numbers(version), numbers(oldest)) >= 0 {
		return nil
	}
	return &runner.Error{
		Class:   runner.NotInstalled,
		Message: fmt.Sprintf("%s %s is too old, as deputy needs %s or later; run `%s`", traits.Program, version, oldest, traits.Install),
	}
}

func numbers(version string) (parts []int) {
	for part := range strings.SplitSeq(version, ".") {
		number, _ := strconv.Atoi(part) // only digits come here
		parts = append(parts, number)
	}
	return parts
}
