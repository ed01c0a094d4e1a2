// Command crash is the client side of `cargo xtask crash`, which kills the node meanwhile.
//
// It takes a job on standard input, and then writes a numbered stream while one reader follows it.
// It answers each "progress" with how far it has got. At "finish" it lets the writes end, has a new
// reader read everything, and answers with what either reader found wrong.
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

	"klamm/suites/driver"
	"klamm/suites/stream"
)

const (
	partitionsEach = 3
	// How long the last writes may take, and then how long the reading.
	patience = 2 * time.Minute
)

var (
	smallestSegment = new("1048576")
	topicSettings   = map[string]map[string]*string{
		"plain":   {"segment.bytes": smallestSegment},
		"flushed": {"segment.bytes": smallestSegment, "flush.messages": new("1")},
	}
	topics = slices.Sorted(maps.Keys(topicSettings))
)

type job struct {
	Bootstrap string `json:"bootstrap"`
	Seed      uint64 `json:"seed"`
}

func main() {
	ctx := context.Background()
	input := json.NewDecoder(os.Stdin)
	var j job
	driver.Must(input.Decode(&j))

	node := kgo.SeedBrokers(j.Bootstrap)
	admin := kadm.NewClient(stream.Connect(nil, node))
	// This fills a segment in a second or so.
	load := stream.Load{Interval: time.Millisecond, LargeOneIn: 20, LargeRecordsMax: 60, Seed: j.Seed}
	for _, topic := range topics {
		_, err := admin.CreateTopic(ctx, partitionsEach, 1, topicSettings[topic], topic)
		driver.Must(err)
		for index := range int32(partitionsEach) {
			load.Partitions = append(load.Partitions, stream.Partition{Topic: topic, Index: index})
		}
	}

	w, follower := stream.NewWriter(ctx, load, node), stream.NewReader(ctx, topics, node)
	for {
		var request string
		driver.Must(input.Decode(&request))
		if request == "finish" {
			break
		}
		driver.Say(w.Progress())
	}
	driver.Must(w.Finish(patience))

	reading, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	ends, err := admin.ListEndOffsets(reading, topics...)
	driver.Must(err)
	driver.Must(ends.Error())
	verdict := w.Progress()
	judge := func(name string, r *stream.Reader) {
		read, err := r.StopAt(reading, ends)
		if err != nil {
			verdict.Faults = append(verdict.Faults, fmt.Sprintf("%s failed: %v", name, err))
		}
		for _, p := range load.Partitions {
			for _, fault := range stream.Check(w.Sent[p], w.Acknowledged[p], read[p]) {
				verdict.Faults = append(verdict.Faults, fmt.Sprintf("%v, for %s: %s", p, name, fault))
			}
		}
	}
	judge("the reader that started afterwards", stream.NewReader(ctx, topics, node))
	judge("the reader that followed along", follower)
	driver.Say(verdict)
}
