package footprint

// releaseProgram has nothing to do, since macOS does not count a program's clean pages as its footprint.
func releaseProgram() {}
