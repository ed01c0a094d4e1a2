package bank

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"klamm/suites/stream"
)

const inspectionInterval = time.Second

// An inspector reads one node's own replicas as a read_committed consumer, whether they lead or not.
type inspector struct {
	*Bank
	id   int
	node *kgo.Broker
}

// A scan is a replica from its start to its last stable offset.
type scan struct {
	records               []*kgo.Record
	stable, highWatermark int64
}

func (b *Bank) newInspector(id int) inspector {
	// The last version that names topics.
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.Fetch.Int16(), 12)
	client := stream.Connect(b.options(fmt.Sprint("inspector-", id)), kgo.MaxVersions(versions))
	return inspector{b, id, client.Broker(id)}
}

func (i inspector) fetch(ctx context.Context, p stream.Partition, offset int64, maxBytes int32) (*kmsg.FetchResponseTopicPartition, error) {
	request, asked := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	asked.Partition, asked.FetchOffset, asked.PartitionMaxBytes = p.Index, offset, maxBytes
	request.IsolationLevel = 1
	request.Topics = []kmsg.FetchRequestTopic{{Topic: p.Topic, Partitions: []kmsg.FetchRequestTopicPartition{asked}}}
	response, err := request.RequestWith(ctx, i.node)
	if err != nil {
		return nil, err
	} else if response.ErrorCode != 0 {
		return nil, kerr.ErrorForCode(response.ErrorCode)
	}
	answer := &response.Topics[0].Partitions[0]
	return answer, kerr.ErrorForCode(answer.ErrorCode)
}

// scan takes small steps, so that many of them begin and end inside transactions.
func (i inspector) scan(ctx context.Context, p stream.Partition) (s scan, err error) {
	options := kgo.ProcessFetchPartitionOpts{IsolationLevel: kgo.ReadCommitted(), Topic: p.Topic, Partition: p.Index}
	for {
		answer, err := i.fetch(ctx, p, options.Offset, 16<<10)
		if err != nil {
			return s, err
		}
		fetched, next := kgo.ProcessFetchPartition(options, answer, kgo.DefaultDecompressor(), nil)
		s = scan{append(s.records, fetched.Records...), answer.LastStableOffset, answer.HighWatermark}
		if fetched.Err != nil || next >= s.stable {
			return s, fetched.Err
		} else if next == options.Offset {
			return s, fmt.Errorf("a reader cannot get past offset %d", next)
		}
		options.Offset = next
	}
}

// watch looks at the replicas until ctx is done, since a later fault may wipe the evidence. It
// passes over one that does not answer.
func (i inspector) watch(ctx context.Context) {
	stalls := map[stream.Partition]stall{}
	for ; ctx.Err() == nil; time.Sleep(inspectionInterval) {
		for _, p := range partitionsOf(LedgerTopic, RegistryTopic, offsetsTopic) {
			answer, err := i.fetch(ctx, p, 0, 1)
			if err != nil {
				continue
			}
			stall := stalls[p]
			if stall.isStuck(answer.LastStableOffset, answer.HighWatermark, time.Now()) {
				i.accuse(fmt.Sprintf("%v on node %d: the last stable offset is stuck at %d", p, i.id, stall.offset))
			}
			stalls[p] = stall
		}
		for _, p := range partitionsOf(RegistryTopic) {
			i.watchRegistry(ctx, p)
		}
	}
}

// A slow reader can see a value and then miss its tombstone, but that value is gone by the next scan.
func (i inspector) watchRegistry(ctx context.Context, p stream.Partition) {
	suspects := func() map[string]string {
		s, err := i.scan(ctx, p)
		if err != nil {
			return nil
		}
		return i.books.suspects(tableOf(s.records), s.stable)
	}
	if first := suspects(); len(first) > 0 {
		for key, fault := range suspects() {
			if first[key] == fault {
				i.accuse(fmt.Sprintf("%v on node %d: %s: %s", p, i.id, fault, key))
			}
		}
	}
}

// settled scans until the replica has no transaction open and judge is content, or the time is up.
// It scans once even then, so that one faulty replica does not hide the state of the others.
func (i inspector) settled(ctx context.Context, p stream.Partition, judge func(scan) []string) scan {
	for ; ; time.Sleep(100 * time.Millisecond) {
		s, err := i.scan(context.WithoutCancel(ctx), p)
		var faults []string
		switch {
		case err != nil:
			faults = []string{err.Error()}
		case s.stable < s.highWatermark:
			faults = []string{fmt.Sprint("the last stable offset is stuck at ", s.stable)}
		default:
			faults = judge(s)
		}
		if faults == nil || ctx.Err() != nil {
			i.accuseOf(fmt.Sprintf("%v on node %d", p, i.id), faults)
			return s
		}
	}
}
