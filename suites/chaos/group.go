package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/suites/stream"
)

const (
	members = 2
	// A member leaves at a random moment within this time and another joins, so that the group is
	// always resuming from its commits.
	lifetimeMax  = 12 * time.Second
	pollInterval = 200 * time.Millisecond
)

// A group reads every topic in the background, and notes all that it is shown and told.
type group struct {
	stop    context.CancelFunc
	running sync.WaitGroup

	mutex     sync.Mutex
	histories map[stream.Partition]*history
	// The offset after the highest that any member has read.
	reached map[stream.Partition]int64
	err     error
}

func newGroup(ctx context.Context, seed uint64, options func(name string) []kgo.Opt) *group {
	ctx, stop := context.WithCancel(ctx)
	g := &group{stop: stop, histories: map[stream.Partition]*history{}, reached: map[stream.Partition]int64{}}
	for seat := range uint64(members) {
		g.running.Go(func() {
			for random := rand.New(rand.NewPCG(seed, 1+seat)); ctx.Err() == nil; {
				lifetime := time.Duration(random.Int64N(int64(lifetimeMax)))
				g.serve(ctx, time.Now().Add(lifetime), options(fmt.Sprint("member-", seat)))
			}
		})
	}
	return g
}

// history needs the mutex, or the group to have stopped.
func (g *group) history(p stream.Partition) *history {
	if g.histories[p] == nil {
		g.histories[p] = &history{}
	}
	return g.histories[p]
}

// serve is one member's life.
func (g *group) serve(ctx context.Context, until time.Time, options []kgo.Opt) {
	// franz-go asks for the offsets of an assignment only after it has announced it.
	var assigned time.Time
	client := stream.Connect(options,
		kgo.ConsumerGroup("chaos"),
		kgo.ConsumeTopics(topics...),
		kgo.ConsumeStartOffset(kgo.NewOffset().AtStart()),
		kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		kgo.DisableAutoCommit(),
		kgo.HeartbeatInterval(300*time.Millisecond),
		kgo.SessionTimeout(6*time.Second),
		kgo.RebalanceTimeout(6*time.Second),
		kgo.OnPartitionsAssigned(func(context.Context, *kgo.Client, map[string][]int32) {
			g.mutex.Lock()
			defer g.mutex.Unlock()
			assigned = time.Now()
		}),
		kgo.OnOffsetsFetched(func(_ context.Context, _ *kgo.Client, response *kmsg.OffsetFetchResponse) error {
			g.mutex.Lock()
			defer g.mutex.Unlock()
			g.noteResumptions(assigned, response)
			return nil
		}),
	)
	defer client.Close()
	// A member that left before it had read anything could keep the group from ever settling.
	for hasRead := false; ctx.Err() == nil && (!hasRead || time.Now().Before(until)); time.Sleep(pollInterval) {
		fetches := client.PollFetches(nil)
		hasRead = hasRead || fetches.NumRecords() > 0
		g.noteFetches(fetches)
		g.commit(ctx, client)
	}
}

func (g *group) noteResumptions(asked time.Time, response *kmsg.OffsetFetchResponse) {
	for _, group := range response.Groups {
		for _, topic := range group.Topics {
			for _, partition := range topic.Partitions {
				if partition.ErrorCode == 0 {
					h := g.history(stream.Partition{Topic: topic.Topic, Index: partition.Partition})
					h.resumptions = append(h.resumptions, resumption{partition.Offset, asked})
				}
			}
		}
	}
}

func (g *group) noteFetches(fetches kgo.Fetches) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	fetches.EachError(func(topic string, partition int32, err error) {
		// A member that has lost its place joins again.
		if _, lost := errors.AsType[*kgo.ErrGroupSession](err); !lost && g.err == nil {
			g.err = fmt.Errorf("%s-%d: %w", topic, partition, err)
		}
	})
	fetches.EachRecord(func(record *kgo.Record) {
		p, e := stream.Identify(record)
		h := g.history(p)
		h.read = append(h.read, e)
		g.reached[p] = max(g.reached[p], e.Offset+1)
	})
}

func (g *group) commit(ctx context.Context, client *kgo.Client) {
	offsets, sent := client.UncommittedOffsets(), time.Now()
	if len(offsets) == 0 {
		return
	}
	acknowledged := map[stream.Partition]time.Time{}
	client.CommitOffsetsSync(ctx, offsets,
		func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse, err error) {
			if err != nil {
				return
			}
			for _, topic := range response.Topics {
				for _, partition := range topic.Partitions {
					if partition.ErrorCode == 0 {
						acknowledged[stream.Partition{Topic: topic.Topic, Index: partition.Partition}] = time.Now()
					}
				}
			}
		})
	g.mutex.Lock()
	defer g.mutex.Unlock()
	for topic, partitions := range offsets {
		for index, offset := range partitions {
			p := stream.Partition{Topic: topic, Index: index}
			h := g.history(p)
			h.commits = append(h.commits, commit{offset.Offset, sent, acknowledged[p]})
		}
	}
}

func (g *group) done(ends kadm.ListedOffsets) bool {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	reached := true
	ends.Each(func(end kadm.ListedOffset) {
		reached = reached && g.reached[stream.Partition{Topic: end.Topic, Index: end.Partition}] >= end.Offset
	})
	return reached || g.err != nil
}

// stopAt stops the group once it has reached the ends, or has failed to.
func (g *group) stopAt(ctx context.Context, ends kadm.ListedOffsets) error {
	var late error
	for ; late == nil && !g.done(ends); time.Sleep(pollInterval) {
		if ctx.Err() != nil {
			late = errors.New("it did not reach the end in time")
		}
	}
	g.stop()
	g.running.Wait()
	return errors.Join(g.err, late)
}
