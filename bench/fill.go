package main

import (
	"context"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// A fill creates a topic and writes records to its partitions in turn, as fast as they are taken.
// The broker may still be starting.
type fill struct {
	Topic       topic `json:"topic"`
	Records     int   `json:"records"`
	RecordBytes int   `json:"record_bytes"`
}

func (f fill) run(ctx context.Context, c cluster) error {
	w := beginWait()
	payloads := newPayloads(min(f.Records, distinctPayloads), f.RecordBytes)
	client, err := c.connectOnceOpen(w, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	if err != nil {
		return err
	}
	if err := f.Topic.create(ctx, kadm.NewClient(client), w); err != nil {
		return err
	}
	writes := kgo.AbortingFirstErrPromise(client)
	for n := range f.Records {
		client.Produce(ctx, &kgo.Record{
			Topic:     f.Topic.Name,
			Partition: int32(n) % f.Topic.Partitions,
			Value:     payloads[n%len(payloads)],
		}, writes.Promise())
	}
	if err := client.Flush(ctx); err != nil {
		return err
	}
	return writes.Err()
}

// An await ends when every partition of a topic answers, and checks that no record is missing.
// The broker may still be starting.
type await struct {
	Topic   topic `json:"topic"`
	Records int64 `json:"records"`
}

func (a await) run(ctx context.Context, c cluster) error {
	w := beginWait()
	client, err := c.connectOnceOpen(w)
	if err != nil {
		return err
	}
	return a.Topic.awaitRecords(ctx, kadm.NewClient(client), w, a.Records)
}
