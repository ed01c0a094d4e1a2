package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A crowd is many partitions, connections or groups, which stay until the caller's input ends.
type crowd struct {
	Unit  string `json:"unit"`
	Count int    `json:"count"`
}

// An order tells a crowd what to do next. It is answered with the CPU seconds of each of Pids.
type order struct {
	Pids []int `json:"pids"`
	// If there are any of these addresses, by node id, every unit must first be served by one.
	Live map[int32]string `json:"live"`
	// Then every replica in the cluster must be in sync.
	InSync bool `json:"in_sync"`
}

type units interface {
	// attend makes the units if it has not yet, and returns once live nodes have served each.
	attend(ctx context.Context, live map[int32]string) error
}

func (c crowd) run(ctx context.Context, caller dialogue) error {
	var all units
	switch c.Unit {
	case "partitions":
		all = newTopicSet("crowd", c.Count, 10)
	case "connections":
		all = &pollers{count: c.Count, topic: newTopicSet("polled", 1, 1)}
	case "groups":
		all = newMemberships(c.Count)
	default:
		return fmt.Errorf("there is no crowd of %q", c.Unit)
	}
	var seconds []float64
	for {
		var o order
		if err := caller.ask(seconds, &o); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := o.obey(ctx, all); err != nil {
			return err
		}
		seconds = []float64{}
		for _, pid := range o.Pids {
			used, err := cpuTime(pid)
			if err != nil {
				return err
			}
			seconds = append(seconds, used.Seconds())
		}
	}
}

func (o order) obey(ctx context.Context, all units) error {
	if len(o.Live) == 0 {
		return nil
	}
	w := beginWait()
	if err := all.attend(ctx, o.Live); err != nil || !o.InSync {
		return err
	}
	nodes := linesTo(o.Live)
	defer nodes.close()
	for _, node := range nodes {
		if err := w.politely(ctx, func() error { return checkInSync(ctx, node) }); err != nil {
			return err
		}
	}
	return nil
}

// politely is until for attempts that cost the brokers much: it rests as long as each one took.
func (w wait) politely(ctx context.Context, attempt func() error) error {
	var took time.Duration
	return w.until(ctx, func() error {
		time.Sleep(min(took, time.Second))
		began := time.Now()
		defer func() { took = time.Since(began) }()
		return attempt()
	})
}

func checkInSync(ctx context.Context, node *line) error {
	described, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, node)
	if err != nil {
		return err
	}
	for _, t := range described.Topics {
		for _, partition := range t.Partitions {
			if len(partition.ISR) < len(partition.Replicas) {
				return fmt.Errorf("partition %d of %q is out of sync", partition.Partition, *t.Topic)
			}
		}
	}
	return nil
}
