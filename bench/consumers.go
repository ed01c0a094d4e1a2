package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A group reads one topic from its beginning.
type group struct {
	members []*member
	running sync.WaitGroup
	read    tally
	fault   fault
}

type member struct {
	client     *kgo.Client
	partitions atomic.Int32
	latencies  []time.Duration // of the records that were due in the measured window
}

// joinGroup returns once the topic's partitions are shared out, so that no rebalance is measured.
func joinGroup(ctx context.Context, c cluster, t topic, size int, isolation kgo.IsolationLevel) (*group, error) {
	g := &group{}
	for range size {
		m := &member{}
		track := func(sign int) func(context.Context, *kgo.Client, map[string][]int32) {
			return func(_ context.Context, _ *kgo.Client, changed map[string][]int32) {
				m.partitions.Add(int32(sign * len(changed[t.Name])))
			}
		}
		var err error
		m.client, err = c.connect(
			kgo.ConsumerGroup(t.Name+"-readers"),
			kgo.ConsumeTopics(t.Name),
			kgo.FetchIsolationLevel(isolation),
			kgo.OnPartitionsAssigned(track(1)),
			kgo.OnPartitionsRevoked(track(-1)),
			kgo.OnPartitionsLost(track(-1)),
		)
		if err != nil {
			return nil, err
		}
		g.members = append(g.members, m)
	}
	return g, beginWait().until(ctx, func() error {
		var owned int32
		for _, m := range g.members {
			if m.partitions.Load() < t.Partitions/int32(size) {
				return errors.New("a consumer never got its share of the partitions")
			}
			owned += m.partitions.Load()
		}
		if owned != t.Partitions {
			return fmt.Errorf("the consumers own %d of %d partitions", owned, t.Partitions)
		}
		return nil
	})
}

// follow has every member read records as they arrive, until the group leaves.
func (g *group) follow(ctx context.Context, plan *schedule) {
	for _, m := range g.members {
		g.running.Go(func() {
			for g.poll(ctx, m, plan, 0) {
			}
		})
	}
}

// replay has one member read rate records a second during the measured window.
func (g *group) replay(ctx context.Context, plan *schedule, rate int) {
	g.running.Go(func() {
		for {
			due := plan.start + time.Duration(g.read.records.Load())*time.Second/time.Duration(rate)
			time.Sleep(min(due, plan.end) - plan.now())
			if due >= plan.end || !g.poll(ctx, g.members[0], plan, max(rate/100, 1)) {
				return
			}
		}
	})
}

// poll takes up to limit records, or all that have come if it is 0. It reports whether to go on.
func (g *group) poll(ctx context.Context, m *member, plan *schedule, limit int) bool {
	fetches := m.client.PollRecords(ctx, limit)
	now := plan.now()
	if fetches.IsClientClosed() || ctx.Err() != nil {
		return false
	}
	if err := fetches.Err(); err != nil {
		g.fault.note(err)
	}
	var stamps time.Duration
	fetches.EachRecord(func(record *kgo.Record) {
		due, ok := readStamp(record.Value)
		if !ok {
			g.fault.note(fmt.Errorf("partition %d has a damaged record at offset %d",
				record.Partition, record.Offset))
		}
		stamps += due
		if plan.measures(due) {
			m.latencies = append(m.latencies, now-due)
		}
	})
	g.read.add(fetches.NumRecords(), stamps)
	return true
}

// leave stops the members, and returns their latencies in ascending order.
func (g *group) leave() (latencies []time.Duration) {
	for _, m := range g.members {
		m.client.Close()
	}
	g.running.Wait()
	for _, m := range g.members {
		latencies = append(latencies, m.latencies...)
	}
	slices.Sort(latencies)
	return latencies
}
