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
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/suites/driver"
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

type status struct {
	Acknowledged int      `json:"acknowledged"`
	Faults       []string `json:"faults,omitempty"`
}

// connect makes a client that comes back within moments of the node.
func connect(bootstrap string, options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options,
		kgo.SeedBrokers(bootstrap),
		kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }),
		kgo.RequestRetries(1000),
		kgo.MetadataMinAge(20*time.Millisecond),
		kgo.AlwaysRetryEOF(),
	)...)
	driver.Must(err)
	return client
}

func (w *writer) status() (s status) {
	var err error
	if s.Acknowledged, err = w.progress(); err != nil {
		s.Faults = []string{fmt.Sprint("a write failed: ", err)}
	}
	return s
}

func main() {
	ctx := context.Background()
	input := json.NewDecoder(os.Stdin)
	var j job
	driver.Must(input.Decode(&j))

	admin := kadm.NewClient(connect(j.Bootstrap))
	var partitions []partition
	for _, topic := range topics {
		_, err := admin.CreateTopic(ctx, partitionsEach, 1, topicSettings[topic], topic)
		driver.Must(err)
		for index := range int32(partitionsEach) {
			partitions = append(partitions, partition{topic, index})
		}
	}

	w, follower := newWriter(j.Bootstrap), newReader(ctx, j.Bootstrap, topics)
	stop, stopWriting := context.WithCancel(ctx)
	written := make(chan error)
	go func() {
		w.write(ctx, stop, partitions, rand.New(rand.NewPCG(j.Seed, 0)))
		written <- w.client.Flush(ctx)
	}()
	for {
		var request string
		driver.Must(input.Decode(&request))
		if request == "finish" {
			break
		}
		driver.Say(w.status())
	}
	stopWriting()
	select {
	case err := <-written:
		driver.Must(err)
	case <-time.After(patience):
		driver.Must(fmt.Errorf("writes are still unacknowledged after %v", patience))
	}

	reading, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	ends, err := admin.ListEndOffsets(reading, topics...)
	driver.Must(err)
	driver.Must(ends.Error())
	verdict := w.status()
	judge := func(name string, r *reader) {
		read, err := r.stopAt(reading, ends)
		if err != nil {
			verdict.Faults = append(verdict.Faults, fmt.Sprintf("%s failed: %v", name, err))
		}
		for _, p := range partitions {
			for _, fault := range check(w.sent[p], w.acknowledged[p], read[p]) {
				verdict.Faults = append(verdict.Faults, fmt.Sprintf("%v, for %s: %s", p, name, fault))
			}
		}
	}
	judge("the reader that started afterwards", newReader(ctx, j.Bootstrap, topics))
	judge("the reader that followed along", follower)
	driver.Say(verdict)
}
