// Command franz-go is the suites' driver for franz-go.
package main

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/suites/driver"
)

type franz struct{}

func main() { driver.Main(franz{}) }

var codecs = map[string]kgo.CompressionCodec{
	"none":   kgo.NoCompression(),
	"gzip":   kgo.GzipCompression(),
	"snappy": kgo.SnappyCompression(),
	"lz4":    kgo.Lz4Compression(),
	"zstd":   kgo.ZstdCompression(),
}

var acks = map[int]kgo.Acks{0: kgo.NoAck(), 1: kgo.LeaderAck(), -1: kgo.AllISRAcks()}

func connect(job driver.Job, options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options,
		kgo.SeedBrokers(job.Bootstrap),
		kgo.MetadataMinAge(driver.MetadataMaxAge/5),
		kgo.MetadataMaxAge(driver.MetadataMaxAge),
	)...)
	driver.Must(err)
	return client
}

func (franz) Create(ctx context.Context, job driver.Job) error {
	_, err := kadm.NewClient(connect(job)).CreateTopic(ctx, job.Partitions, 1, job.Settings, job.Topic)
	return err
}

func (franz) Produce(ctx context.Context, job driver.Job) (offsets []int64, err error) {
	options := []kgo.Opt{
		kgo.RequiredAcks(acks[job.Acks]),
		kgo.ProducerBatchCompression(codecs[job.Codec]),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
	}
	if job.Acks != -1 {
		options = append(options, kgo.DisableIdempotentWrite())
	}
	var records []*kgo.Record
	for _, r := range job.Records {
		record := &kgo.Record{
			Topic:     r.Topic,
			Partition: r.Partition,
			Timestamp: time.UnixMilli(r.Timestamp),
			Key:       driver.Bytes(r.Key),
			Value:     driver.Bytes(r.Value),
		}
		for _, header := range r.Headers {
			record.Headers = append(record.Headers, kgo.RecordHeader{Key: header[0], Value: []byte(header[1])})
		}
		records = append(records, record)
	}
	err = connect(job, options...).ProduceSync(ctx, records...).FirstErr()
	for _, record := range records {
		offsets = append(offsets, record.Offset)
	}
	return offsets, err
}

func (franz) Seek(ctx context.Context, job driver.Job) (*driver.Record, error) {
	client := connect(job)
	listed, err := kadm.NewClient(client).ListOffsetsAfterMilli(ctx, job.Timestamp, job.Topic)
	if err == nil {
		err = listed.Error()
	}
	found := listed[job.Topic][0]
	// kadm gives the end offset, with no timestamp, when no record is late enough.
	if err != nil || found.Timestamp < 0 {
		return nil, err
	}
	client.AddConsumePartitions(map[string]map[int32]kgo.Offset{
		job.Topic: {0: kgo.NewOffset().At(found.Offset)},
	})
	for {
		fetches := client.PollRecords(ctx, 1)
		if err := fetches.Err(); err != nil {
			return nil, err
		}
		if records := fetches.Records(); len(records) > 0 {
			return new(driver.FromFranz(records[0])), nil
		}
	}
}

func (franz) Consume(ctx context.Context, job driver.Job) error {
	options := []kgo.Opt{
		kgo.ConsumerGroup(job.Group),
		kgo.ConsumeTopics(job.Topic),
		kgo.DisableAutoCommit(),
		kgo.FetchMaxWait(500 * time.Millisecond),
		kgo.HeartbeatInterval(driver.HeartbeatInterval),
		kgo.SessionTimeout(driver.SessionTimeout),
		kgo.OnPartitionsAssigned(driver.EachPartition(driver.Assigned)),
		kgo.OnPartitionsRevoked(driver.EachPartition(driver.Revoked)),
		kgo.OnPartitionsLost(driver.EachPartition(driver.Revoked)),
	}
	if job.Pattern {
		options = append(options, kgo.ConsumeRegex())
	}
	if !job.Cooperative {
		options = append(options, kgo.Balancers(kgo.RangeBalancer()))
	}
	if job.ReadCommitted {
		options = append(options, kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	}
	if job.Instance != "" {
		options = append(options, kgo.InstanceID(job.Instance))
	}
	client := connect(job, options...)
	defer client.Close()
	for {
		fetches := client.PollFetches(ctx)
		if ctx.Err() != nil {
			return nil
		}
		if err := fetches.Err(); err != nil {
			return err
		}
		if err := client.CommitUncommittedOffsets(ctx); err != nil {
			return err
		}
		fetches.EachRecord(func(record *kgo.Record) { driver.Committed(driver.FromFranz(record)) })
	}
}
