package vendorcli

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"deputy/runner"
)

// Classify classes a failed model call that is told only in words. An HTTP
// status counts where it opens the message, follows "status" or "error", or is in brackets.
func Classify(message string) runner.Class {
	message = strings.ToLower(message)
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(message, phrase) })
	}
	status := regexp.MustCompile(`(?:^|\(|\b(?:status|http|error)(?: code)?:? )([45]\d\d)\b`).FindStringSubmatch(message)
	switch {
	case says("insufficient_quota", "credit balance is too low", "insufficient credits", "insufficient balance"):
		return runner.Quota
	case says("context_length_exceeded", "prompt is too long", "maximum context length", "exceeds the context window"):
		return runner.LimitReached
	case status != nil:
		code, _ := strconv.Atoi(status[1]) // three digits
		return runner.ClassOfStatus(code)
	case says("no api key", "no credentials", "no model selected", "authentication failed", "authentication_error", "invalid_grant", "token refresh failed", "oauth refresh failed"):
		return runner.Auth
	case says("rate limit", "rate_limit", "usage limit", "usage_limit"):
		return runner.RateLimit
	case says("overloaded", "server_error", "service unavailable"):
		return runner.Outage
	case says("connection error", "connection refused", "connection reset", "connection closed", "fetch failed", "terminated", "timed out",
		"error sending request", "error decoding response body", "stream ended"):
		return runner.Connection
	}
	return runner.Failed
}
