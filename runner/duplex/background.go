package duplex

import "context"

// Background runs work while lines go on being handled. Withdrawing id, or the
// turn's end, ends its context, and answer is then not called.
func Background[T any](c *Conn, id string, work func(context.Context) T, answer func(T)) {
	c.Withdraw(id)
	ctx, cancel := context.WithCancel(context.Background())
	c.questions[id] = cancel
	go func() {
		result := work(ctx)
		c.Post(func() {
			if ctx.Err() == nil {
				c.Withdraw(id)
				answer(result)
			}
		})
	}()
}
