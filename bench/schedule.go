package main

import (
	"sync/atomic"
	"time"
)

// A schedule is a warm-up followed by the measured window. Its times count from the origin.
type schedule struct {
	origin     time.Time
	start, end time.Duration
}

func (s *schedule) now() time.Duration { return time.Since(s.origin) }

func (s *schedule) measures(at time.Duration) bool { return s.start <= at && at < s.end }

// A tally counts records, and sums their stamps so that a loss cannot hide behind a duplicate.
type tally struct{ records, stamps atomic.Int64 }

func (t *tally) add(records int, stamps time.Duration) {
	t.stamps.Add(int64(stamps))
	t.records.Add(int64(records))
}

// A fault keeps the first error that any goroutine met.
type fault struct{ first atomic.Pointer[error] }

func (f *fault) note(err error) { f.first.CompareAndSwap(nil, &err) }

func (f *fault) err() error {
	if first := f.first.Load(); first != nil {
		return *first
	}
	return nil
}
