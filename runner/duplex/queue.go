package duplex

// Queue returns a function that hands messages to write in order, and never
// waits for it. The function is not safe for concurrent use.
func Queue(write func(message []byte)) (send func(message []byte)) {
	last := make(chan struct{})
	close(last)
	return func(message []byte) {
		earlier, written := last, make(chan struct{})
		last = written
		go func() {
			defer close(written)
			<-earlier
			write(message)
		}()
	}
}
