package proc

// Code is the exit status as a shell would give it: 128 and the signal's number for a program that a signal ended.
func (e Exit) Code() int {
	if e.status.Signaled() {
		return 128 + int(e.status.Signal())
	}
	return e.status.ExitStatus()
}
