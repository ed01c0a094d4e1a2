package driver

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"
)

// EachPartition makes a franz-go rebalance callback of Assigned or Revoked.
func EachPartition(report func(string, int32)) func(context.Context, *kgo.Client, map[string][]int32) {
	return func(_ context.Context, _ *kgo.Client, changed map[string][]int32) {
		for topic, partitions := range changed {
			for _, partition := range partitions {
				report(topic, partition)
			}
		}
	}
}

// FromFranz converts a record that franz-go has read.
func FromFranz(r *kgo.Record) Record {
	record := Record{
		Topic:     r.Topic,
		Partition: r.Partition,
		Offset:    r.Offset,
		Timestamp: r.Timestamp.UnixMilli(),
		Key:       Text(r.Key),
		Value:     Text(r.Value),
	}
	for _, header := range r.Headers {
		record.Headers = append(record.Headers, [2]string{header.Key, string(header.Value)})
	}
	return record
}
