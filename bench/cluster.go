package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A cluster is how to reach the brokers under load.
type cluster struct {
	Bootstrap []string `json:"bootstrap"`
	// With this certificate in PEM, clients use TLS and trust only that.
	Authority string `json:"authority"`
}

// connect makes a client with franz-go's defaults, which include idempotence and acks=all, except
// that it compresses nothing and sends no client metrics, which only some brokers would ask for.
func (c cluster) connect(options ...kgo.Opt) (*kgo.Client, error) {
	if c.Authority != "" {
		trusted := x509.NewCertPool()
		trusted.AppendCertsFromPEM([]byte(c.Authority))
		options = append(options, kgo.DialTLSConfig(&tls.Config{RootCAs: trusted}))
	}
	return kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(c.Bootstrap...),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.DisableClientMetrics(),
	}, options...)...)
}

// A wait paces the retries of something whose duration is being measured. Each pause is a fiftieth
// of the time so far, so a fast broker is timed closely and a slow one is not pestered.
type wait struct{ began time.Time }

const waitMax = 10 * time.Minute

func beginWait() wait { return wait{time.Now()} }

func (w wait) pause() time.Duration { return max(time.Since(w.began)/50, time.Millisecond) }

// until repeats attempt until it succeeds, or returns its last error after waitMax or once ctx ends.
// Its pauses follow its own time, or those of many calls in turn would compound.
func (w wait) until(ctx context.Context, attempt func() error) error {
	own := beginWait()
	for {
		err := attempt()
		if err == nil || ctx.Err() != nil || time.Since(w.began) > waitMax {
			return err
		}
		time.Sleep(own.pause())
	}
}

// connectOnceOpen waits for the cluster's port to open, and makes a client that retries at the
// wait's pace, since franz-go's own back-off is longer than some of the times to be measured.
func (c cluster) connectOnceOpen(w wait, options ...kgo.Opt) (*kgo.Client, error) {
	err := w.until(context.Background(), func() error {
		connection, err := net.Dial("tcp", c.Bootstrap[0])
		if err != nil {
			return err
		}
		return connection.Close()
	})
	if err != nil {
		return nil, err
	}
	return c.connect(append(options,
		kgo.RetryBackoffFn(func(int) time.Duration { return w.pause() }),
		kgo.MetadataMinAge(10*time.Millisecond),
		kgo.UnknownTopicRetries(-1),
	)...)
}

type topic struct {
	Name       string             `json:"name"`
	Partitions int32              `json:"partitions"`
	Replicas   int16              `json:"replicas"`
	Settings   map[string]*string `json:"settings"`
	Schema     *schema            `json:"schema"`
}

// create returns once every partition of the new topic answers.
func (t topic) create(ctx context.Context, admin *kadm.Client, w wait) error {
	admin.SetTimeoutMillis(int32(waitMax.Milliseconds()))
	if _, err := admin.CreateTopic(ctx, t.Partitions, t.Replicas, t.Settings, t.Name); err != nil {
		return fmt.Errorf("creating topic %q: %w", t.Name, err)
	}
	return t.awaitRecords(ctx, admin, w, 0)
}

func (t topic) delete(ctx context.Context, admin *kadm.Client) error {
	if _, err := admin.DeleteTopic(ctx, t.Name); err != nil {
		return fmt.Errorf("deleting topic %q: %w", t.Name, err)
	}
	return nil
}

// awaitRecords returns once every partition answers, and checks how many records they have in all.
func (t topic) awaitRecords(ctx context.Context, admin *kadm.Client, w wait, expected int64) error {
	var found int64
	err := w.until(ctx, func() (err error) {
		found, err = t.sumOffsets(ctx, admin.ListEndOffsets)
		return err
	})
	if err == nil && found != expected {
		return fmt.Errorf("topic %q has %d records, not %d", t.Name, found, expected)
	}
	return err
}

// sumOffsets adds up one offset of each partition, and fails unless all of them answer.
func (t topic) sumOffsets(
	ctx context.Context,
	list func(context.Context, ...string) (kadm.ListedOffsets, error),
) (sum int64, err error) {
	listed, err := list(ctx, t.Name)
	if err == nil {
		err = listed.Error()
	}
	if err != nil {
		return 0, fmt.Errorf("listing the offsets of %q: %w", t.Name, err)
	}
	if answered := len(listed[t.Name]); answered != int(t.Partitions) {
		return 0, fmt.Errorf("%d of the %d partitions of %q answer", answered, t.Partitions, t.Name)
	}
	listed.Each(func(partition kadm.ListedOffset) { sum += partition.Offset })
	return sum, nil
}

// describe gives the topic as one broker sees it, with all of its partitions in order.
func (t topic) describe(ctx context.Context, broker kmsg.Requestor) (described kmsg.MetadataResponseTopic, err error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &t.Name}}
	response, err := request.RequestWith(ctx, broker)
	if err == nil {
		described = response.Topics[0]
		err = kerr.ErrorForCode(described.ErrorCode)
	}
	if err != nil {
		return described, fmt.Errorf("describing topic %q: %w", t.Name, err)
	}
	if found := len(described.Partitions); found != int(t.Partitions) {
		return described, fmt.Errorf("topic %q has %d partitions, not %d", t.Name, found, t.Partitions)
	}
	slices.SortFunc(described.Partitions, func(a, b kmsg.MetadataResponseTopicPartition) int {
		return cmp.Compare(a.Partition, b.Partition)
	})
	return described, nil
}

// partitionsOutOfSync counts the partitions that lack some replica in their in-sync set.
func (t topic) partitionsOutOfSync(described kmsg.MetadataResponseTopic) (lagging int) {
	for _, partition := range described.Partitions {
		if len(partition.ISR) != int(t.Replicas) {
			lagging++
		}
	}
	return lagging
}

// awaitInSync returns once all of nodes show every replica in sync. One node's word is not enough,
// since one that was frozen may not know yet that it fell out.
func (t topic) awaitInSync(ctx context.Context, client *kgo.Client, nodes []int32) (described kmsg.MetadataResponseTopic, err error) {
	err = beginWait().until(ctx, func() (err error) {
		for _, node := range nodes {
			if described, err = t.describe(ctx, client.Broker(int(node))); err != nil {
				return err
			}
			if lagging := t.partitionsOutOfSync(described); lagging > 0 {
				return fmt.Errorf("node %d shows %d partitions out of sync", node, lagging)
			}
		}
		return nil
	})
	return described, err
}
