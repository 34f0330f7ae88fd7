// Package native is the built-in agent loop: it talks to any OpenAI-compatible
// model and runs the tools itself, inside the calling process.
package native

import (
	"context"

	"deputy/runner"
)

// Adapter runs [runner.Spec.Agent]. It is also a [runner.Evaluator].
type Adapter struct{}

// Traits implements [runner.Adapter].
func (Adapter) Traits() runner.Traits {
	return runner.Traits{Resumes: true, TakesInstructions: true, TakesTools: true, CountsTokens: true}
}

// Open implements [runner.Adapter].
func (Adapter) Open(context.Context, runner.Spec, runner.Host) (runner.Session, error) {
	return nil, &runner.Error{Class: runner.NotInstalled, Message: "the built-in loop cannot run yet"}
}

// Evaluate implements [runner.Evaluator].
func (Adapter) Evaluate(context.Context, runner.Spec, runner.Host, runner.Run) {}
