// Package stream writes numbered, checksummed records, reads them back, and checks the one against
// the other. The crash and chaos tests share it.
package stream

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/suites/driver"
)

// Connect makes a client that comes back within moments of a node. A later option beats an earlier.
func Connect(options []kgo.Opt, more ...kgo.Opt) *kgo.Client {
	persistent := []kgo.Opt{
		kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }),
		kgo.RequestRetries(1000),
		kgo.MetadataMinAge(20 * time.Millisecond),
		kgo.AlwaysRetryEOF(),
	}
	client, err := kgo.NewClient(slices.Concat(persistent, options, more)...)
	driver.Must(err)
	return client
}

// NewProducer connects one that sends each record at once, to the partition that it names.
func NewProducer(options []kgo.Opt, more ...kgo.Opt) *kgo.Client {
	return Connect(slices.Concat(options, more),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.ProducerLinger(0),
		kgo.MaxBufferedBytes(2<<20),
		kgo.UnknownTopicRetries(-1),
		// Left alone, franz-go would take a new epoch after a gap in its sequence, and carry on.
		kgo.StopProducerOnDataLossDetected(),
	)
}
