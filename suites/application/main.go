// Command application is an application on franz-go that is given the settings of
// docs/applications.md.
//
// Its jobs and answers are described in crates/xtask/src/suites/ecosystem/applications.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/suites/driver"
)

// The page's options by their text. The check fills this from a file that it adds to the build.
var options = map[string]kgo.Opt{}

type job struct {
	Task, Bootstrap, Topic, Group string
	Producer, Consumer            []string
	Count                         int
}

type order struct {
	Value, Verdict string
	Times          int
}

func main() {
	input := json.NewDecoder(os.Stdin)
	var job job
	driver.Must(input.Decode(&job))
	switch job.Task {
	case "write":
		write(job, input)
	case "consume":
		consume(job)
	case "dawdle":
		dawdle(job)
	default:
		driver.Must(fmt.Errorf("unknown task %q", job.Task))
	}
}

func (job job) connect(settings []string, own ...kgo.Opt) *kgo.Client {
	for _, text := range settings {
		option, ok := options[text]
		if !ok {
			driver.Must(fmt.Errorf("this program was built without %s", text))
		}
		own = append(own, option)
	}
	client, err := kgo.NewClient(append(own, kgo.SeedBrokers(strings.Split(job.Bootstrap, ",")...))...)
	driver.Must(err)
	return client
}

func write(job job, orders *json.Decoder) {
	ctx, client := context.Background(), job.connect(job.Producer)
	defer client.Close()
	report := func(_ *kgo.Record, err error) {
		if err != nil {
			driver.Say(map[string]string{"failed": err.Error()})
		} else {
			driver.Say("acknowledged")
		}
	}
	for key := 0; orders.More(); {
		var order order
		driver.Must(orders.Decode(&order))
		if order.Verdict != "" {
			driver.Must(client.BeginTransaction())
		}
		for range order.Times {
			record := kgo.KeyStringRecord(strconv.Itoa(key), order.Value)
			record.Topic = job.Topic
			client.Produce(ctx, record, report)
			driver.Say("accepted")
			key++
		}
		if order.Verdict != "" {
			driver.Must(client.Flush(ctx))
			driver.Must(client.EndTransaction(ctx, order.Verdict == "commit"))
		}
	}
	driver.Must(client.Flush(ctx))
}

func handle(record *kgo.Record) error {
	if string(record.Value) == "poison" {
		return errors.New("it is poison")
	}
	return nil
}

// bury returns once the dead letter is acknowledged.
func bury(producer *kgo.Client, record *kgo.Record, reason error) error {
	origin := fmt.Appendf(nil, "%s/%d/%d", record.Topic, record.Partition, record.Offset)
	return producer.ProduceSync(context.Background(), &kgo.Record{
		Topic: record.Topic + ".dead",
		Key:   record.Key,
		Value: record.Value,
		Headers: append(record.Headers,
			kgo.RecordHeader{Key: "origin", Value: origin},
			kgo.RecordHeader{Key: "reason", Value: []byte(reason.Error())}),
	}).FirstErr()
}

func consume(job job) {
	producer := job.connect(job.Producer)
	defer producer.Close()
	consumer := job.connect(job.Consumer,
		kgo.ConsumerGroup(job.Group),
		kgo.ConsumeTopics(job.Topic),
		kgo.OnPartitionsAssigned(driver.EachPartition(driver.Assigned)),
		kgo.OnPartitionsRevoked(driver.EachPartition(driver.Revoked)),
		kgo.OnPartitionsLost(driver.EachPartition(driver.Revoked)),
	)
	defer consumer.CloseAllowingRebalance()
	running, stop := context.WithCancel(context.Background())
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		stop()
	}()
	for {
		fetches := consumer.PollRecords(running, 100)
		if running.Err() != nil {
			return
		}
		driver.Must(fetches.Err())
		var handled []*kgo.Record
		for record := range fetches.RecordsAll() {
			if reason := handle(record); reason != nil {
				driver.Must(bury(producer, record, reason))
			} else {
				handled = append(handled, record)
			}
		}
		driver.Must(consumer.CommitUncommittedOffsets(context.Background()))
		for _, record := range handled {
			driver.Committed(driver.FromFranz(record))
		}
		consumer.AllowRebalance()
	}
}

// A meter counts the bytes that a client receives.
type meter struct{ atomic.Int64 }

func (m *meter) OnBrokerRead(_ kgo.BrokerMetadata, _ int16, bytes int, _, _ time.Duration, _ error) {
	m.Add(int64(bytes))
}

func dawdle(job job) {
	var received meter
	consumer := job.connect(job.Consumer,
		kgo.ConsumerGroup(job.Group), kgo.ConsumeTopics(job.Topic), kgo.WithHooks(&received))
	defer consumer.CloseAllowingRebalance()
	for left := job.Count; left > 0; {
		fetches := consumer.PollRecords(context.Background(), 1)
		driver.Must(fetches.Err())
		left -= fetches.NumRecords()
		time.Sleep(10 * time.Millisecond)
		consumer.AllowRebalance()
	}
	driver.Say(received.Load())
}
