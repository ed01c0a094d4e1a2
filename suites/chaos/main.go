// Command chaos is the client side of `cargo xtask chaos`, which harms the cluster meanwhile.
//
// It takes a job on standard input, and then writes numbered streams while a group and two readers
// follow them, and runs the transactions of package bank. It answers each "survey" with how the
// writes are going and what the nodes say of the cluster. At "finish" it lets the writes end, has a
// new reader read everything, and answers with all that was wrong.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/suites/chaos/bank"
	"klamm/suites/driver"
	"klamm/suites/stream"
)

const (
	replicas       = 3
	partitionsEach = 3
	// How long the last writes may take, and then how long the reading.
	patience = 2 * time.Minute
)

var (
	smallestSegment = new("1048576")
	topicSettings   = map[string]map[string]*string{
		"plain":   {"min.insync.replicas": new("2")},
		"rolled":  {"min.insync.replicas": new("2"), "segment.bytes": smallestSegment},
		"flushed": {"min.insync.replicas": new("2"), "segment.bytes": smallestSegment, "flush.messages": new("1")},
	}
	topics = slices.Sorted(maps.Keys(topicSettings))
	// These are never compacted in a run, so their replicas must be the same to the byte.
	wholeTopics = slices.Concat(topics, []string{bank.LedgerTopic, "__consumer_offsets", "__transaction_state"})
)

type job struct {
	Bootstrap []string `json:"bootstrap"`
	// The rack of one of the nodes, from which a reader reads whether it leads or follows.
	Rack string `json:"rack"`
	// The file for the clients' own logs.
	Log  string `json:"log"`
	Seed uint64 `json:"seed"`
}

type survey struct {
	stream.Progress
	health
}

type verdict struct {
	stream.Progress
	Commits     int        `json:"commits"`
	Resumptions int        `json:"resumptions"`
	Bank        bank.Audit `json:"bank"`
	// The end offset of each partition that is whole.
	Ends map[string]int64 `json:"ends"`
}

// A run is the clients that work while the cluster is harmed.
type run struct {
	options    func(name string) []kgo.Opt
	admin      *kadm.Client
	partitions []stream.Partition
	writer     *stream.Writer
	readers    map[string]*stream.Reader
	group      *group
	bank       *bank.Bank
}

func main() {
	ctx := context.Background()
	input := json.NewDecoder(os.Stdin)
	var j job
	driver.Must(input.Decode(&j))
	r, nodes := start(ctx, j), newSurveyor(j.Bootstrap)
	for {
		var request string
		driver.Must(input.Decode(&request))
		if request == "finish" {
			break
		}
		health := nodes.survey(ctx)
		progress := r.writer.Progress()
		progress.Faults = append(progress.Faults, r.bank.Faults()...)
		driver.Say(survey{progress, health})
	}
	driver.Say(r.finish(ctx))
}

func start(ctx context.Context, j job) *run {
	r := &run{options: clientOptions(j)}
	r.admin = kadm.NewClient(stream.Connect(r.options("admin"), kgo.RequestTimeoutOverhead(patience)))
	for _, topic := range topics {
		_, err := r.admin.CreateTopic(ctx, partitionsEach, replicas, topicSettings[topic], topic)
		driver.Must(err)
		for index := range int32(partitionsEach) {
			r.partitions = append(r.partitions, stream.Partition{Topic: topic, Index: index})
		}
	}
	// About 300 records and 55 kB a second.
	load := stream.Load{
		Partitions: r.partitions, Interval: 10 * time.Millisecond, LargeOneIn: 100, LargeRecordsMax: 20, Seed: j.Seed,
	}
	r.writer = stream.NewWriter(ctx, load, r.options("writer")...)
	r.readers = map[string]*stream.Reader{
		"the reader of leaders":  stream.NewReader(ctx, topics, r.options("reader")...),
		"the reader of one rack": stream.NewReader(ctx, topics, append(r.options("rack-reader"), kgo.Rack(j.Rack))...),
	}
	r.group = newGroup(ctx, j.Seed, r.options)
	r.bank = bank.Open(ctx, r.admin, r.options, j.Rack, j.Seed)
	return r
}

func (r *run) ends(ctx context.Context, topics ...string) kadm.ListedOffsets {
	ends, err := r.admin.ListEndOffsets(ctx, topics...)
	// A leadership that is on its way back to the preferred replica gives an error for a moment.
	for ctx.Err() == nil && (err != nil || ends.Error() != nil) {
		time.Sleep(100 * time.Millisecond)
		ends, err = r.admin.ListEndOffsets(ctx, topics...)
	}
	driver.Must(err)
	driver.Must(ends.Error())
	return ends
}

func (r *run) finish(ctx context.Context) verdict {
	driver.Must(r.writer.Finish(patience))
	v := verdict{Progress: r.writer.Progress(), Ends: map[string]int64{}}
	blame := func(who string, err error) {
		if err != nil {
			v.Faults = append(v.Faults, fmt.Sprintf("%s failed: %v", who, err))
		}
	}
	accuse := func(who string, p stream.Partition, faults ...[]string) {
		for _, fault := range slices.Concat(faults...) {
			v.Faults = append(v.Faults, fmt.Sprintf("%v, for %s: %s", p, who, fault))
		}
	}

	reading, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	ends := r.ends(reading, topics...)
	final, err := stream.NewReader(ctx, topics, r.options("last-reader")...).StopAt(reading, ends)
	blame("the last reader", err)
	for _, p := range r.partitions {
		accuse("the last reader", p, stream.Check(r.writer.Sent[p], r.writer.Acknowledged[p], final[p]))
	}
	for who, reader := range r.readers {
		read, err := reader.StopAt(reading, ends)
		blame(who, err)
		for _, p := range r.partitions {
			faults := stream.Check(r.writer.Sent[p], r.writer.Acknowledged[p], read[p])
			accuse(who, p, faults, contradictions(final[p], read[p]))
		}
	}
	blame("the group", r.group.stopAt(reading, ends))
	for _, p := range r.partitions {
		h := r.group.history(p)
		accuse("the group", p, contradictions(final[p], h.read), omissions(final[p], h.read), h.regressions())
		v.Commits += h.acknowledgedCommits()
		v.Resumptions += len(h.resumptions)
	}

	audit, faults := r.bank.Close(ctx, patience)
	v.Bank, v.Faults = audit, append(v.Faults, faults...)

	listing, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	r.ends(listing, wholeTopics...).Each(func(end kadm.ListedOffset) {
		v.Ends[stream.Partition{Topic: end.Topic, Index: end.Partition}.String()] = end.Offset
	})
	return v
}
