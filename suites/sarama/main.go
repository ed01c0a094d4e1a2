// Command sarama is the suites' driver for sarama.
package main

import (
	"context"
	"errors"
	"time"

	"github.com/IBM/sarama"

	"klamm/suites/driver"
)

type client struct{}

func main() { driver.Main(client{}) }

// configure leaves sarama at its default broker version, so it sends older requests than the rest.
func configure() *sarama.Config {
	config := sarama.NewConfig()
	config.Metadata.Retry.Max = 40
	config.Consumer.Return.Errors = true
	// Commits and heartbeats queue behind fetches, on sarama's one connection to a broker.
	config.Consumer.MaxWaitTime = 50 * time.Millisecond
	return config
}

func (client) Create(_ context.Context, job driver.Job) error {
	admin, err := sarama.NewClusterAdmin([]string{job.Bootstrap}, configure())
	if err != nil {
		return err
	}
	detail := sarama.TopicDetail{NumPartitions: job.Partitions, ReplicationFactor: 1, ConfigEntries: job.Settings}
	return admin.CreateTopic(job.Topic, &detail, false)
}

func (client) Produce(_ context.Context, job driver.Job) (offsets []int64, err error) {
	config := configure()
	config.Net.MaxOpenRequests = 1
	config.Producer.RequiredAcks = sarama.RequiredAcks(job.Acks)
	config.Producer.Idempotent = job.Acks == -1
	config.Producer.Partitioner = sarama.NewManualPartitioner
	config.Producer.Flush.Frequency = 20 * time.Millisecond
	config.Producer.Retry.Max = 100
	config.Producer.Return.Successes = true
	if err := config.Producer.Compression.UnmarshalText([]byte(job.Codec)); err != nil {
		return nil, err
	}
	producer, err := sarama.NewSyncProducer([]string{job.Bootstrap}, config)
	if err != nil {
		return nil, err
	}
	var messages []*sarama.ProducerMessage
	for _, r := range job.Records {
		message := &sarama.ProducerMessage{
			Topic:     r.Topic,
			Partition: r.Partition,
			Timestamp: time.UnixMilli(r.Timestamp),
			Key:       sarama.ByteEncoder(driver.Bytes(r.Key)),
			Value:     sarama.ByteEncoder(driver.Bytes(r.Value)),
		}
		for _, header := range r.Headers {
			message.Headers = append(message.Headers,
				sarama.RecordHeader{Key: []byte(header[0]), Value: []byte(header[1])})
		}
		messages = append(messages, message)
	}
	err = producer.SendMessages(messages)
	if failures, ok := errors.AsType[sarama.ProducerErrors](err); ok {
		return nil, failures[0]
	}
	for _, message := range messages {
		offsets = append(offsets, message.Offset)
	}
	return offsets, err
}

func (client) Seek(_ context.Context, job driver.Job) (*driver.Record, error) {
	connection, err := sarama.NewClient([]string{job.Bootstrap}, configure())
	if err != nil {
		return nil, err
	}
	offset, err := connection.GetOffset(job.Topic, 0, job.Timestamp)
	if err != nil || offset < 0 {
		return nil, err
	}
	consumer, err := sarama.NewConsumerFromClient(connection)
	if err != nil {
		return nil, err
	}
	partition, err := consumer.ConsumePartition(job.Topic, 0, offset)
	if err != nil {
		return nil, err
	}
	select {
	case message := <-partition.Messages():
		return new(convert(message)), nil
	case err := <-partition.Errors():
		return nil, err
	}
}

func (client) Consume(ctx context.Context, job driver.Job) error {
	config := configure()
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	config.Consumer.Offsets.AutoCommit.Enable = false
	config.Consumer.Group.Heartbeat.Interval = driver.HeartbeatInterval
	config.Consumer.Group.Session.Timeout = driver.SessionTimeout
	config.Consumer.Group.InstanceId = job.Instance
	if job.ReadCommitted {
		config.Consumer.IsolationLevel = sarama.ReadCommitted
	}
	if job.Cooperative {
		config.Consumer.Group.Rebalance.GroupStrategies = []sarama.BalanceStrategy{
			sarama.NewBalanceStrategyCooperativeSticky(),
		}
	}
	group, err := sarama.NewConsumerGroup([]string{job.Bootstrap}, job.Group, config)
	if err != nil {
		return err
	}
	go func() { driver.Must(<-group.Errors()) }()
	for ctx.Err() == nil {
		if err := group.Consume(ctx, []string{job.Topic}, member{}); err != nil && ctx.Err() == nil {
			return err
		}
	}
	return group.Close()
}

type member struct{}

func (member) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (member) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (member) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	driver.Assigned(claim.Topic(), claim.Partition())
	defer driver.Revoked(claim.Topic(), claim.Partition())
	var uncommitted []driver.Record
	for message := range claim.Messages() {
		session.MarkMessage(message, "")
		uncommitted = append(uncommitted, convert(message))
		if len(claim.Messages()) == 0 {
			session.Commit()
			for _, record := range uncommitted {
				driver.Committed(record)
			}
			uncommitted = nil
		}
	}
	return nil
}

func convert(m *sarama.ConsumerMessage) driver.Record {
	record := driver.Record{
		Topic:     m.Topic,
		Partition: m.Partition,
		Offset:    m.Offset,
		Timestamp: m.Timestamp.UnixMilli(),
		Key:       driver.Text(m.Key),
		Value:     driver.Text(m.Value),
	}
	for _, header := range m.Headers {
		record.Headers = append(record.Headers, [2]string{string(header.Key), string(header.Value)})
	}
	return record
}
