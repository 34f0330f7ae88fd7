package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
)

// suite is what the measures of one run share.
type suite struct {
	*programs
	scratch   string
	count     [verdicts]int
	histories map[int]stocked
}

// A trial is one measure being taken. Its processes end with ctx.
type trial struct {
	*suite
	ctx      context.Context
	name     string
	cleanups []func()
}

func (s *suite) take(ctx context.Context, m measure) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	t := &trial{suite: s, ctx: ctx, name: m.name}
	err := catch(func() { m.take(t) })
	for _, cleanup := range slices.Backward(t.cleanups) {
		err = errors.Join(err, catch(cleanup))
	}
	if why, ok := errors.AsType[unavailable](err); ok {
		t.print(skipped, "", string(why))
	} else if err != nil && ctx.Err() == nil {
		t.print(failed, "", err.Error())
	}
}

// atEnd has cleanup run when the measure ends, before those added earlier.
func (t *trial) atEnd(cleanup func()) { t.cleanups = append(t.cleanups, cleanup) }

// unavailable says what this machine lacks. It skips a measure, where any other error fails it.
type unavailable string

func (u unavailable) Error() string { return string(u) }

// abort is the panic by which any step ends its measure, much as a test's Fatal does.
type abort struct{ error }

func check(err error) {
	if err != nil {
		panic(abort{err})
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func expect(ok bool, format string, args ...any) {
	if !ok {
		check(fmt.Errorf(format, args...))
	}
}

// catch returns the error with which work aborted.
func catch(work func()) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case abort:
			err = cause.error
		default:
			panic(cause)
		}
	}()
	work()
	return nil
}

// together starts work n times at once. join waits for them all, and aborts if one did.
func together(n int, work func(i int)) (join func()) {
	var group sync.WaitGroup
	var first error
	var once sync.Once
	for i := range n {
		group.Go(func() {
			if err := catch(func() { work(i) }); err != nil {
				once.Do(func() { first = err })
			}
		})
	}
	return func() {
		group.Wait()
		check(first)
	}
}
