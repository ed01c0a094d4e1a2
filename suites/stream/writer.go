package stream

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A Load is a burst of records to one partition at each interval. Most bursts are a few small
// records, for the journal. The large ones go straight to a segment.
type Load struct {
	Partitions []Partition
	Interval   time.Duration
	// One burst in this many is large.
	LargeOneIn      int
	LargeRecordsMax int
	Seed            uint64
}

// A Writer is one idempotent producer that numbers each partition's records from 0.
type Writer struct {
	// These two may be read once Finish has returned.
	Sent         map[Partition]int64
	Acknowledged map[Partition][]Entry

	client  *kgo.Client
	stop    context.CancelFunc
	flushed chan error

	mutex sync.Mutex
	// When each partition's latest acknowledged record was sent.
	latest  map[Partition]time.Time
	slowest time.Duration
	err     error
}

// Progress is how the writes are going.
type Progress struct {
	Acknowledged int `json:"acknowledged"`
	// The longest wait for an acknowledgement that came since the last report.
	SlowestSeconds float64 `json:"slowest_seconds"`
	// Every partition has acknowledged a record that was sent within this time.
	StalestSeconds float64  `json:"stalest_seconds"`
	Faults         []string `json:"faults,omitempty"`
}

// NewWriter starts one, in the background. The options name the brokers.
func NewWriter(ctx context.Context, load Load, options ...kgo.Opt) *Writer {
	writing, stop := context.WithCancel(ctx)
	w := &Writer{
		Sent:         map[Partition]int64{},
		Acknowledged: map[Partition][]Entry{},
		client:       NewProducer(options),
		stop:         stop,
		flushed:      make(chan error, 1),
		latest:       map[Partition]time.Time{},
	}
	for _, p := range load.Partitions {
		w.latest[p] = time.Now()
	}
	go func() {
		for random := rand.New(rand.NewPCG(load.Seed, 0)); writing.Err() == nil; time.Sleep(load.Interval) {
			w.burst(ctx, load, random)
		}
		w.flushed <- w.client.Flush(ctx)
	}()
	return w
}

func (w *Writer) burst(ctx context.Context, load Load, random *rand.Rand) {
	p := load.Partitions[random.IntN(len(load.Partitions))]
	records, sizeMax := 1+random.IntN(5), 200
	if random.IntN(load.LargeOneIn) == 0 {
		records, sizeMax = 1+random.IntN(load.LargeRecordsMax), 8000
	}
	sent := time.Now()
	for range records {
		number := w.Sent[p]
		w.Sent[p]++
		value := p.value(number, noiseStart+random.IntN(sizeMax))
		record := &kgo.Record{Topic: p.Topic, Partition: p.Index, Value: value}
		w.client.Produce(ctx, record, func(record *kgo.Record, err error) {
			w.note(p, Entry{number, record.Offset}, sent, err)
		})
	}
}

func (w *Writer) note(p Partition, e Entry, sent time.Time, err error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if err == nil {
		w.Acknowledged[p] = append(w.Acknowledged[p], e)
		w.latest[p] = sent
		w.slowest = max(w.slowest, time.Since(sent))
	} else if w.err == nil {
		w.err = fmt.Errorf("%v, number %d: %w", p, e.Number, err)
	}
}

// Progress reports on the writes so far. Its fault is the first error that one met.
func (w *Writer) Progress() Progress {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	progress := Progress{SlowestSeconds: w.slowest.Seconds()}
	w.slowest = 0
	for p, sent := range w.latest {
		progress.Acknowledged += len(w.Acknowledged[p])
		progress.StalestSeconds = max(progress.StalestSeconds, time.Since(sent).Seconds())
	}
	if w.err != nil {
		progress.Faults = []string{fmt.Sprint("a write failed: ", w.err)}
	}
	return progress
}

// Finish sends no more, and waits for the outcome of every write.
func (w *Writer) Finish(patience time.Duration) error {
	w.stop()
	select {
	case err := <-w.flushed:
		return err
	case <-time.After(patience):
		return fmt.Errorf("writes are still unacknowledged after %v", patience)
	}
}
