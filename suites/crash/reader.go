package main

import (
	"context"
	"errors"
	"sync"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// A reader follows topics from offset 0, in the background, and notes all that it is shown.
type reader struct {
	client   *kgo.Client
	advanced chan struct{}
	running  sync.WaitGroup

	mutex sync.Mutex
	read  map[partition][]entry
	err   error
}

func newReader(ctx context.Context, bootstrap string, topics []string) *reader {
	r := &reader{
		client: connect(bootstrap,
			kgo.ConsumeTopics(topics...),
			kgo.ConsumeStartOffset(kgo.NewOffset().AtStart()),
			// An offset out of range means that records it was shown have gone.
			kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		),
		advanced: make(chan struct{}, 1),
		read:     map[partition][]entry{},
	}
	r.running.Go(func() {
		for fetches := r.client.PollFetches(ctx); !fetches.IsClientClosed(); fetches = r.client.PollFetches(ctx) {
			r.note(fetches)
			select {
			case r.advanced <- struct{}{}:
			default:
			}
		}
	})
	return r
}

func (r *reader) note(fetches kgo.Fetches) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.err == nil {
		r.err = fetches.Err()
	}
	fetches.EachRecord(func(record *kgo.Record) {
		p := partition{record.Topic, record.Partition}
		r.read[p] = append(r.read[p], entry{p.number(record.Value), record.Offset})
	})
}

func (r *reader) done(ends kadm.ListedOffsets) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	reached := true
	ends.Each(func(end kadm.ListedOffset) {
		next := int64(0)
		if read := r.read[partition{end.Topic, end.Partition}]; len(read) > 0 {
			next = read[len(read)-1].offset + 1
		}
		reached = reached && next >= end.Offset
	})
	return reached || r.err != nil
}

// stopAt stops the reader once it has reached the ends, or has failed to.
func (r *reader) stopAt(ctx context.Context, ends kadm.ListedOffsets) (map[partition][]entry, error) {
	var late error
	for late == nil && !r.done(ends) {
		select {
		case <-r.advanced:
		case <-ctx.Done():
			late = errors.New("it did not reach the end in time")
		}
	}
	r.client.Close()
	r.running.Wait()
	return r.read, errors.Join(r.err, late)
}
