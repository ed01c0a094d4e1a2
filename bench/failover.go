package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// How long a whole failover may take, with the lost node's return.
const failoverMax = 3 * time.Minute

// A failover writes a record to every partition before a node is lost, and another after.
//
// It sends each request itself, and none to the lost node. A client left to its own devices would
// measure its back-off, its metadata's age and its request timeout instead of the brokers.
type failover struct {
	Topic       topic `json:"topic"`
	RecordBytes int   `json:"record_bytes"`
}

// run stops twice for the caller. It says that it is ready, and is told which node is lost. Once
// all partitions have taken a write it says how many that node led, and is told that it is back.
func (f failover) run(ctx context.Context, c cluster, caller dialogue) error {
	ctx, cancel := context.WithTimeout(ctx, failoverMax)
	defer cancel()
	client, err := c.connectOnceOpen(beginWait())
	if err != nil {
		return err
	}
	admin := kadm.NewClient(client)
	if err := f.Topic.create(ctx, admin, beginWait()); err != nil {
		return err
	}
	brokers, err := admin.ListBrokers(ctx)
	if err != nil {
		return err
	}
	nodes := brokers.NodeIDs()
	probes, err := f.newProbes(ctx, c)
	if err != nil {
		return err
	}
	if err := writeAll(ctx, probes, nodes); err != nil {
		return err
	}
	before, err := f.Topic.awaitInSync(ctx, client, nodes)
	if err != nil {
		return err
	}

	var lost int32
	if err := caller.ask(nil, &lost); err != nil {
		return err
	}
	survivors := slices.DeleteFunc(slices.Clone(nodes), func(id int32) bool { return id == lost })
	if err := writeAll(ctx, probes, survivors); err != nil {
		return err
	}
	led := 0
	for _, partition := range before.Partitions {
		if partition.Leader == lost {
			led++
		}
	}
	if err := caller.ask(led, new(any)); err != nil {
		return err
	}

	if _, err := f.Topic.awaitInSync(ctx, client, nodes); err != nil {
		return err
	}
	if err := f.Topic.awaitRecords(ctx, admin, beginWait(), 2*int64(len(probes))); err != nil {
		return err
	}
	return f.Topic.delete(ctx, admin)
}

// A probe is an idempotent producer to one partition. It has connections of its own, since a
// broker reads nothing more from one on which a write waits for replicas.
type probe struct {
	client    *kgo.Client
	topic     topic
	partition int32
	batch     kmsg.RecordBatch // the next to be written
}

func (f failover) newProbes(ctx context.Context, c cluster) (probes []*probe, err error) {
	for partition := range f.Topic.Partitions {
		client, err := c.connectOnceOpen(beginWait())
		if err != nil {
			return nil, err
		}
		batch := batchOf(newPayloads(1, f.RecordBytes)[0])
		err = beginWait().until(ctx, func() (err error) {
			batch.ProducerID, batch.ProducerEpoch, err = client.ProducerID(ctx)
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("getting a producer id: %w", err)
		}
		probes = append(probes, &probe{client, f.Topic, partition, batch})
	}
	return probes, nil
}

// writeAll returns once every probe has had one more record acknowledged by one of nodes.
func writeAll(ctx context.Context, probes []*probe, nodes []int32) error {
	w := beginWait()
	failures := make([]error, len(probes))
	var running sync.WaitGroup
	for n, p := range probes {
		running.Go(func() {
			turn := n
			err := w.until(ctx, func() error {
				turn++
				return p.write(ctx, nodes[turn%len(nodes)], nodes)
			})
			if err != nil {
				failures[n] = fmt.Errorf("writing to partition %d: %w", p.partition, err)
			}
		})
	}
	running.Wait()
	return errors.Join(failures...)
}

// write asks informant who leads, and sends the batch there if that is one of nodes.
func (p *probe) write(ctx context.Context, informant int32, nodes []int32) error {
	described, err := p.topic.describe(ctx, p.client.Broker(int(informant)))
	if err != nil {
		return err
	}
	leader := described.Partitions[p.partition].Leader
	if !slices.Contains(nodes, leader) {
		return fmt.Errorf("its leader is %d", leader)
	}
	request := kmsg.NewPtrProduceRequest()
	request.Acks, request.TimeoutMillis = -1, 10_000
	request.Topics = []kmsg.ProduceRequestTopic{{
		Topic:      p.topic.Name,
		TopicID:    described.TopicID,
		Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: p.partition, Records: seal(p.batch)}},
	}}
	response, err := request.RequestWith(ctx, p.client.Broker(int(leader)))
	if err == nil {
		err = kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
	}
	if err == nil {
		p.batch.FirstSequence++
	}
	return err
}

func batchOf(value []byte) kmsg.RecordBatch {
	record := kmsg.Record{Value: value}
	// A length of zero takes one byte, and the length does not count itself.
	record.Length = int32(len(record.AppendTo(nil)) - 1)
	now := time.Now().UnixMilli()
	return kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2, FirstTimestamp: now, MaxTimestamp: now,
		NumRecords: 1, Records: record.AppendTo(nil),
	}
}

// seal encodes a batch with its length and its checksum, each of which covers what follows it.
func seal(batch kmsg.RecordBatch) []byte {
	const lengthAt, checksumAt = 8, 17
	raw := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(raw[lengthAt:], uint32(len(raw[lengthAt+4:])))
	checksum := crc32.Checksum(raw[checksumAt+4:], crc32.MakeTable(crc32.Castagnoli))
	binary.BigEndian.PutUint32(raw[checksumAt:], checksum)
	return raw
}
