package runner

// Versioned is an [Adapter] that refuses old versions of its program.
type Versioned interface {
	// CheckVersion returns a [NotInstalled] error if the program at that version would be refused.
	CheckVersion(version string) error
}
