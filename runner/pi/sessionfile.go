package pi

import "deputy/runner"

// SessionFile returns the file of spec.Conversation for pi's --session, and has it name spec.Dir as its folder.
func SessionFile(spec runner.Spec) (string, error) {
	c, err := openConversation(spec)
	return c.path, err
}
