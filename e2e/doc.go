// Package e2e tests the built program from outside, as its users run it.
package e2e
