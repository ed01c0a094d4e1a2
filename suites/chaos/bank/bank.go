// Package bank is the chaos test's load of transactions and of compaction.
//
// Tellers move money between accounts in the partitions of a ledger. Each transfer also commits an
// offset, and sets and deletes keys in a compacted registry, which a clerk does outside transactions
// too. Readers follow the ledger, and inspectors look at every replica.
package bank

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/suites/driver"
	"klamm/suites/stream"
)

const (
	// Half of them use each protocol.
	tellers = 4
	// They have the ids from 1, and each has every partition.
	nodes        = 3
	offsetsTopic = "__consumer_offsets"
	// No teller may go this long without a commit.
	idlenessMax = 90 * time.Second
	faultsMax   = 20
)

var topicSettings = map[string]map[string]*string{
	LedgerTopic: {"min.insync.replicas": new("2"), "segment.ms": new("20000")},
	// A tombstone is due to go well before the shortest fault ends.
	RegistryTopic: {
		"min.insync.replicas": new("2"), "cleanup.policy": new("compact"), "min.cleanable.dirty.ratio": new("0.01"),
		"max.compaction.lag.ms": new("700"), "delete.retention.ms": new("300"),
	},
}

// A Bank works in the background until it is closed.
type Bank struct {
	options    func(name string) []kgo.Opt
	books      books
	tellers    []*teller
	clerk      *kgo.Client
	readers    map[string]*stream.Reader
	inspectors []inspector
	stop       context.CancelFunc
	running    sync.WaitGroup

	mutex    sync.Mutex
	faults   []string
	setbacks map[string]int
}

func partitionsOf(topics ...string) (all []stream.Partition) {
	for _, topic := range topics {
		for index := range int32(partitions) {
			all = append(all, stream.Partition{Topic: topic, Index: index})
		}
	}
	return all
}

// Open makes the topics and starts the clients. One reader reads from the node in rack.
func Open(ctx context.Context, admin *kadm.Client, options func(name string) []kgo.Opt, rack string, seed uint64) *Bank {
	for topic, settings := range topicSettings {
		_, err := admin.CreateTopic(ctx, partitions, nodes, settings, topic)
		driver.Must(err)
	}
	working, stop := context.WithCancel(ctx)
	b := &Bank{options: options, stop: stop, clerk: stream.NewProducer(options("clerk")), setbacks: map[string]int{}}
	reader := func(name string, more ...kgo.Opt) *stream.Reader {
		all := slices.Concat(options(name), more, []kgo.Opt{kgo.FetchIsolationLevel(kgo.ReadCommitted())})
		return stream.NewReaderWith(ctx, []string{LedgerTopic}, b.books.identify, all...)
	}
	b.readers = map[string]*stream.Reader{
		"the reader of leaders":  reader("ledger-reader"),
		"the reader of one rack": reader("ledger-rack-reader", kgo.Rack(rack)),
	}
	for seat := range uint64(tellers) {
		name := fmt.Sprint("teller-", seat)
		t := &teller{Bank: b, name: name, classic: seat%2 == 0, random: rand.New(rand.NewPCG(seed, 100+seat))}
		t.keys.owner = name
		t.succeeded.Store(new(time.Now()))
		b.tellers = append(b.tellers, t)
		b.running.Go(func() { t.work(ctx, working) })
	}
	b.running.Go(func() { b.keepRegistry(ctx, working, rand.New(rand.NewPCG(seed, 200))) })
	for id := 1; id <= nodes; id++ {
		i := b.newInspector(id)
		b.inspectors = append(b.inspectors, i)
		b.running.Go(func() { i.watch(working) })
	}
	return b
}

// keepRegistry is the clerk's work.
func (b *Bank) keepRegistry(ctx, stop context.Context, random *rand.Rand) {
	for keys := (keyring{owner: "clerk"}); stop.Err() == nil; time.Sleep(transferInterval) {
		changes := keys.changes()
		b.writePlainly(ctx, nil, changes)
		keys.apply(changes, random)
	}
}

// writePlainly writes outside any transaction, which must succeed in the end.
func (b *Bank) writePlainly(ctx context.Context, legs []leg, changes []change) []*kgo.Record {
	transfer, records := b.books.open("", legs, changes)
	b.books.note(transfer, records, doubtful)
	if err := b.clerk.ProduceSync(ctx, records...).FirstErr(); err != nil {
		b.accuse(fmt.Sprint("the clerk failed: ", err))
	} else {
		b.books.note(transfer, records, committed)
	}
	return records
}

func (b *Bank) accuse(fault string) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if len(b.faults) < faultsMax && !slices.Contains(b.faults, fault) {
		b.faults = append(b.faults, fault)
	}
}

func (b *Bank) accuseOf(where string, faults []string) {
	for _, fault := range faults {
		b.accuse(where + ": " + fault)
	}
}

// Faults are those found so far.
func (b *Bank) Faults() []string {
	for _, t := range b.tellers {
		if time.Since(*t.succeeded.Load()) > idlenessMax {
			b.accuse(fmt.Sprintf("%s has committed nothing for %v", t.name, idlenessMax))
		}
	}
	return b.faultsSoFar()
}

func (b *Bank) faultsSoFar() []string {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return slices.Clone(b.faults)
}
