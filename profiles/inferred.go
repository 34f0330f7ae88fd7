package profiles

// Inferred returns what the tool does by its implementation, whatever it is labelled.
func (t Tool) Inferred() Capability {
	if t.HTTP != nil {
		return t.Uses.capability(t.HTTP.Method)
	}
	return t.Uses.capability("")
}
