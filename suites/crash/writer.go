package main

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A writer is one idempotent producer that numbers each partition's records from 0.
type writer struct {
	client *kgo.Client
	sent   map[partition]int64

	mutex        sync.Mutex
	acknowledged map[partition][]entry
	err          error
}

func newWriter(bootstrap string) *writer {
	return &writer{
		client: connect(bootstrap,
			kgo.RecordPartitioner(kgo.ManualPartitioner()),
			kgo.ProducerBatchCompression(kgo.NoCompression()),
			kgo.ProducerLinger(0),
			kgo.MaxBufferedBytes(2<<20),
			kgo.UnknownTopicRetries(-1),
			// Left alone, franz-go would take a new epoch after a gap in its sequence, and carry on.
			kgo.StopProducerOnDataLossDetected(),
		),
		sent:         map[partition]int64{},
		acknowledged: map[partition][]entry{},
	}
}

// write sends bursts until stop ends. Most are a few small records, for the journal; some are
// large enough to go straight to a segment, and to fill one in a second or so.
func (w *writer) write(ctx, stop context.Context, partitions []partition, random *rand.Rand) {
	for stop.Err() == nil {
		p := partitions[random.IntN(len(partitions))]
		records, sizeMax := 1+random.IntN(5), 200
		if random.IntN(20) == 0 {
			records, sizeMax = 1+random.IntN(60), 8000
		}
		for range records {
			number := w.sent[p]
			w.sent[p]++
			value := p.value(number, noiseStart+random.IntN(sizeMax))
			record := &kgo.Record{Topic: p.topic, Partition: p.index, Value: value}
			w.client.Produce(ctx, record, func(record *kgo.Record, err error) {
				w.finish(p, entry{number, record.Offset}, err)
			})
		}
		time.Sleep(time.Millisecond)
	}
}

func (w *writer) finish(p partition, e entry, err error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if err == nil {
		w.acknowledged[p] = append(w.acknowledged[p], e)
	} else if w.err == nil {
		w.err = err
	}
}

// progress returns how many records are acknowledged, and the first error that a write met.
func (w *writer) progress() (records int, err error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for _, entries := range w.acknowledged {
		records += len(entries)
	}
	return records, w.err
}
