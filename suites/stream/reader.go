package stream

import (
	"context"
	"errors"
	"sync"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// A Reader follows topics from offset 0, in the background, and notes all that it is shown.
type Reader struct {
	client   *kgo.Client
	identify func(*kgo.Record) (Partition, Entry)
	advanced chan struct{}
	running  sync.WaitGroup

	mutex sync.Mutex
	read  map[Partition][]Entry
	err   error
}

// NewReader starts one. The options name the brokers.
func NewReader(ctx context.Context, topics []string, options ...kgo.Opt) *Reader {
	return NewReaderWith(ctx, topics, Identify, options...)
}

// NewReaderWith starts one for records that are numbered in some other way than a Writer's.
func NewReaderWith(ctx context.Context, topics []string, identify func(*kgo.Record) (Partition, Entry), options ...kgo.Opt) *Reader {
	r := &Reader{
		identify: identify,
		client: Connect(options,
			kgo.ConsumeTopics(topics...),
			kgo.ConsumeStartOffset(kgo.NewOffset().AtStart()),
			// An offset out of range means that records it was shown have gone.
			kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		),
		advanced: make(chan struct{}, 1),
		read:     map[Partition][]Entry{},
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

func (r *Reader) note(fetches kgo.Fetches) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.err == nil {
		r.err = fetches.Err()
	}
	fetches.EachRecord(func(record *kgo.Record) {
		p, e := r.identify(record)
		r.read[p] = append(r.read[p], e)
	})
}

func (r *Reader) done(ends kadm.ListedOffsets) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	reached := true
	ends.Each(func(end kadm.ListedOffset) {
		next := int64(0)
		if read := r.read[Partition{end.Topic, end.Partition}]; len(read) > 0 {
			next = read[len(read)-1].Offset + 1
		}
		reached = reached && next >= end.Offset
	})
	return reached || r.err != nil
}

// StopAt stops the reader once it has reached the ends, or has failed to.
func (r *Reader) StopAt(ctx context.Context, ends kadm.ListedOffsets) (map[Partition][]Entry, error) {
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
