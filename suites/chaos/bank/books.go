package bank

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/suites/stream"
)

const (
	// LedgerTopic has a record for each leg of a transfer, and keeps them all.
	LedgerTopic = "ledger"
	// RegistryTopic is compacted.
	RegistryTopic = "registry"
	partitions    = 3
)

type outcome int

const (
	// Nobody has asked for it to be committed, or only a producer that was fenced.
	aborted outcome = iota
	// Its commit was asked for, and no answer came.
	doubtful
	committed
)

// A leg moves money into or out of one account.
type leg struct {
	transfer        *transfer
	account, amount int
}

func (l leg) partition() int32 { return int32(l.account % partitions) }

// A change sets a key of the registry to the number of its transfer, or deletes the key.
type change struct {
	key     string
	deletes bool
	// Where it was acknowledged.
	offset int64
}

func (c change) partition() int32 { return int32(crc32.ChecksumIEEE([]byte(c.key)) % partitions) }

// A transfer is what one transaction writes: legs that add up to nothing, and changes.
type transfer struct {
	// Its place among all transfers.
	number int
	// The group in which it commits its number as an offset, if any.
	group string
	// Their places among all legs.
	legs    []int64
	changes []change
	outcome outcome
}

// A resumption is the offset that a teller's group had, when the teller had just started.
type resumption struct {
	group  string
	offset int64
	// How many transfers had been begun.
	after int
}

// The books are what the writers did and were told.
type books struct {
	mutex       sync.Mutex
	transfers   []*transfer
	legs        []leg
	resumptions []resumption
}

// open enters a transfer, and gives the records of its legs and then of its changes.
func (b *books) open(group string, legs []leg, changes []change) (*transfer, []*kgo.Record) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	t := &transfer{number: len(b.transfers), group: group, changes: changes}
	b.transfers = append(b.transfers, t)
	var records []*kgo.Record
	for _, l := range legs {
		number := int64(len(b.legs))
		l.transfer, t.legs = t, append(t.legs, number)
		b.legs = append(b.legs, l)
		records = append(records, &kgo.Record{Topic: LedgerTopic, Partition: l.partition(), Value: b.value(number)})
	}
	for _, c := range changes {
		record := &kgo.Record{Topic: RegistryTopic, Partition: c.partition(), Key: []byte(c.key)}
		if !c.deletes {
			record.Value = fmt.Append(nil, t.number)
		}
		records = append(records, record)
	}
	return t, records
}

// note gives the transfer an outcome, once all of its records are acknowledged.
func (b *books) note(t *transfer, records []*kgo.Record, outcome outcome) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	t.outcome = outcome
	for i, record := range records[len(t.legs):] {
		t.changes[i].offset = record.Offset
	}
}

func (b *books) noteResumption(group string, offset int64) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.resumptions = append(b.resumptions, resumption{group, offset, len(b.transfers)})
}

// value needs the mutex.
func (b *books) value(number int64) []byte {
	l := b.legs[number]
	return fmt.Appendf(nil, "%d: %+d for account %d in transfer %d", number, l.amount, l.account, l.transfer.number)
}

// identify says which leg a record of the ledger is. The number is negative if it is none.
func (b *books) identify(record *kgo.Record) (stream.Partition, stream.Entry) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	var number int64
	_, err := fmt.Sscanf(string(record.Value), "%d:", &number)
	if err != nil || number < 0 || number >= int64(len(b.legs)) ||
		!bytes.Equal(record.Value, b.value(number)) || record.Partition != b.legs[number].partition() {
		number = -1
	}
	return stream.Partition{Topic: record.Topic, Index: record.Partition}, stream.Entry{Number: number, Offset: record.Offset}
}
