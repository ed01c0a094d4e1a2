package main

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sys/unix"
)

const (
	// Compaction is over once the partition is small, and for this long has kept its size while
	// the broker used less than idleCoresMax.
	settleTime   = 3 * time.Second
	idleCoresMax = 0.05
	// More than a record's key, framing and batch header take together.
	overheadBytesMax = 100
)

// A compaction fills a topic of one partition, switches it to compact, and measures the broker
// until that is done. For a warm-up it does so with other topics first.
type compaction struct {
	Topic        topic `json:"topic"`
	Records      int   `json:"records"`
	RecordBytes  int   `json:"record_bytes"`
	Keys         int   `json:"keys"`
	SegmentBytes int   `json:"segment_bytes"`
	WarmSeconds  int   `json:"warm_seconds"`
	BrokerPids   []int `json:"broker_pids"`
}

type compactionReport struct {
	CPUMicros float64 `json:"cpu_micros"` // the broker's, for each record before compaction
	Kept      int     `json:"kept"`
}

func (j compaction) run(ctx context.Context, c cluster) (compactionReport, error) {
	w := beginWait()
	client, err := c.connectOnceOpen(w)
	if err != nil {
		return compactionReport{}, err
	}
	random := rand.New(rand.NewPCG(3, 4))
	keys := make([]int32, j.Records)
	for offset := range keys {
		keys[offset] = random.Int32N(int32(j.Keys))
	}
	segmentBytes := strconv.Itoa(j.SegmentBytes)
	j.Topic.Settings["segment.bytes"] = &segmentBytes
	for turn, name := 0, j.Topic.Name; ; turn++ {
		isWarm := time.Since(w.began) >= time.Duration(j.WarmSeconds)*time.Second
		j.Topic.Name = fmt.Sprintf("%s-%d", name, turn)
		if report, err := j.once(ctx, c, client, keys); err != nil || isWarm {
			return report, err
		}
	}
}

// once writes a record with each of keys, which is by offset, and has them compacted.
func (j compaction) once(ctx context.Context, c cluster, client *kgo.Client, keys []int32) (r compactionReport, err error) {
	admin := kadm.NewClient(client)
	if err := j.Topic.create(ctx, admin, beginWait()); err != nil {
		return r, err
	}
	if err := j.fill(ctx, client, keys); err != nil {
		return r, err
	}
	// What the broker still has to do for the writes is no part of compaction.
	unix.Sync()
	time.Sleep(settleTime)

	used, err := j.compact(ctx, admin)
	if err != nil {
		return r, err
	}
	kept, err := j.read(ctx, c, keys)
	if err != nil {
		return r, err
	}
	if err := checkCompacted(keys, kept, j.SegmentBytes/j.RecordBytes); err != nil {
		return r, err
	}
	r = compactionReport{used.Seconds() * 1e6 / float64(j.Records), len(kept)}
	// A client that still knew the topic would ask after it without end, and keep the broker busy.
	client.PurgeTopicsFromClient(j.Topic.Name)
	return r, j.Topic.delete(ctx, admin)
}

func keyText(key int32) []byte { return fmt.Appendf(nil, "user-%06d", key) }

// fill stamps each record with the offset that it will have.
func (j compaction) fill(ctx context.Context, client *kgo.Client, keys []int32) error {
	payloads := newPayloads(distinctPayloads, j.RecordBytes)
	writes := kgo.AbortingFirstErrPromise(client)
	for offset, key := range keys {
		value := slices.Clone(payloads[offset%len(payloads)])
		writeStamp(value, time.Duration(offset))
		client.Produce(ctx, &kgo.Record{Topic: j.Topic.Name, Key: keyText(key), Value: value}, writes.Promise())
	}
	if err := client.Flush(ctx); err != nil {
		return err
	}
	return writes.Err()
}

// compact switches the policy, and gives the CPU time that the broker uses until it is done.
func (j compaction) compact(ctx context.Context, admin *kadm.Client) (time.Duration, error) {
	before, err := cpuTime(j.BrokerPids...)
	if err != nil {
		return 0, err
	}
	policy := []kadm.AlterConfig{{Name: "cleanup.policy", Value: kadm.StringPtr("compact")}}
	altered, err := admin.AlterTopicConfigs(ctx, policy, j.Topic.Name)
	if err == nil {
		err = altered[0].Err
	}
	if err != nil {
		return 0, fmt.Errorf("switching %q to compact: %w", j.Topic.Name, err)
	}
	small := int64(j.Keys*(j.RecordBytes+overheadBytesMax) + j.SegmentBytes)
	var partition kadm.TopicsSet
	partition.Add(j.Topic.Name, 0)
	lastSize, lastUsed := int64(-1), before
	for began := time.Now(); time.Since(began) < waitMax; {
		time.Sleep(settleTime)
		directories, err := admin.DescribeAllLogDirs(ctx, partition)
		if err != nil {
			return 0, fmt.Errorf("asking the size of %q: %w", j.Topic.Name, err)
		}
		var size int64
		directories.Each(func(directory kadm.DescribedLogDir) { size += directory.Size() })
		used, err := cpuTime(j.BrokerPids...)
		isIdle := (used - lastUsed).Seconds() < idleCoresMax*settleTime.Seconds()
		if err != nil || size <= small && size == lastSize && isIdle {
			return used - before, err
		}
		lastSize, lastUsed = size, used
	}
	return 0, fmt.Errorf("compaction of %q has not ended after %v, at %d bytes", j.Topic.Name, waitMax, lastSize)
}

// read gives the offsets of the records that are left, and checks that each is the one written there.
func (j compaction) read(ctx context.Context, c cluster, keys []int32) (kept []int, err error) {
	client, err := c.connect(kgo.ConsumeTopics(j.Topic.Name))
	if err != nil {
		return nil, err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, drainMax)
	defer cancel()
	for len(kept) == 0 || kept[len(kept)-1] < len(keys)-1 {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return nil, fmt.Errorf("reading %q after %d records: %w", j.Topic.Name, len(kept), err)
		}
		for _, record := range fetches.Records() {
			offset := int(record.Offset)
			stamp, ok := readStamp(record.Value)
			if !ok || int(stamp) != offset || offset >= len(keys) || !bytes.Equal(record.Key, keyText(keys[offset])) {
				return nil, fmt.Errorf("the record at offset %d is not the one written there", offset)
			}
			kept = append(kept, offset)
		}
	}
	return kept, nil
}

// checkCompacted accepts the ascending offsets kept if they are what a whole compaction leaves: the
// last record of each key below some offset, and from there on all, at most activeMax of them.
func checkCompacted(keys []int32, kept []int, activeMax int) error {
	// A record is superseded at the next offset that has its key, or else past the end.
	next := make(map[int32]int)
	cleanedTo, lastCause := len(keys), -1
	for offset := len(keys) - 1; offset >= 0; offset-- {
		supersededAt, ok := next[keys[offset]]
		if !ok {
			supersededAt = len(keys)
		}
		next[keys[offset]] = offset
		if last := len(kept) - 1; last >= 0 && kept[last] == offset {
			kept, cleanedTo = kept[:last], min(cleanedTo, supersededAt)
		} else if !ok {
			return fmt.Errorf("compaction lost the last record of a key, at offset %d", offset)
		} else {
			lastCause = max(lastCause, supersededAt)
		}
	}
	if lastCause > cleanedTo || len(keys)-cleanedTo > activeMax {
		return fmt.Errorf("compaction is unfinished: it kept a record that offset %d supersedes", cleanedTo)
	}
	return nil
}
