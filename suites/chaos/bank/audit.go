package bank

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/suites/stream"
)

// An Audit is what the bank did.
type Audit struct {
	// The transfers that took effect, and those that did not.
	Committed int `json:"committed"`
	Aborted   int `json:"aborted"`
	// Those of either kind whose tellers were never told which.
	Doubtful    int `json:"doubtful"`
	Resumptions int `json:"resumptions"`
	// The keys that were deleted, and whose tombstones have left every replica.
	Deleted int `json:"deleted"`
	// How often each error made a teller start over.
	Setbacks map[string]int `json:"setbacks"`
}

// Close ends the writes, and holds what the readers saw and what each replica has against the books.
// The cluster must be whole. The writes and then the reading may each take as long as patience.
func (b *Bank) Close(ctx context.Context, patience time.Duration) (Audit, []string) {
	b.stop()
	stopped := make(chan struct{})
	go func() {
		b.running.Wait()
		close(stopped)
	}()
	select {
	case <-stopped:
	case <-time.After(patience):
		return Audit{}, append(b.faultsSoFar(), "the tellers did not finish in time")
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()

	effective := b.auditLedger(ctx)
	b.accuseOf("the groups", b.books.checkOffsets(effective))
	for _, i := range b.inspectors {
		for _, p := range partitionsOf(offsetsTopic) {
			i.settled(ctx, p, func(scan) []string { return nil })
		}
		for _, p := range partitionsOf(RegistryTopic) {
			i.settled(ctx, p, func(s scan) []string {
				// A key can come back only once its tombstone has gone.
				if at := slices.IndexFunc(s.records, func(r *kgo.Record) bool { return r.Value == nil }); at >= 0 {
					return []string{fmt.Sprintf("the tombstone at offset %d is never removed", s.records[at].Offset)}
				}
				return checkTable(effective, p.Index, tableOf(s.records))
			})
		}
	}
	return b.count(effective), b.faultsSoFar()
}

// auditLedger gives the transfers that took effect.
func (b *Bank) auditLedger(ctx context.Context) []*transfer {
	// A reader that has seen one of these has passed every transaction in its partition.
	var closing []leg
	for account := range partitions {
		closing = append(closing, leg{account: account})
	}
	ends := kadm.ListedOffsets{LedgerTopic: {}}
	for _, record := range b.writePlainly(ctx, closing, nil) {
		end := kadm.ListedOffset{Topic: LedgerTopic, Partition: record.Partition, Offset: record.Offset + 1}
		ends[LedgerTopic][record.Partition] = end
	}

	var agreed []stream.Entry
	var effective []*transfer
	judge := func(who string, read []stream.Entry) {
		transfers, faults := b.books.checkLedger(read)
		if agreed == nil {
			agreed, effective = read, transfers
		} else if !slices.Equal(read, agreed) {
			faults = append(faults, "it differs from node 1")
		}
		b.accuseOf("the ledger, for "+who, faults)
	}
	for _, i := range b.inspectors {
		var read []stream.Entry
		for _, p := range partitionsOf(LedgerTopic) {
			s := i.settled(ctx, p, func(s scan) []string {
				if end := ends[LedgerTopic][p.Index].Offset; s.stable < end {
					return []string{fmt.Sprintf("it ends at %d, before %d", s.stable, end)}
				}
				return nil
			})
			for _, record := range s.records {
				_, entry := b.books.identify(record)
				read = append(read, entry)
			}
		}
		judge(fmt.Sprint("node ", i.id), read)
	}
	for who, reader := range b.readers {
		byPartition, err := reader.StopAt(ctx, ends)
		if err != nil {
			b.accuse(fmt.Sprintf("the ledger, for %s: %v", who, err))
		}
		var read []stream.Entry
		for _, p := range partitionsOf(LedgerTopic) {
			read = append(read, byPartition[p]...)
		}
		judge(who, read)
	}
	return effective
}

func (b *Bank) count(effective []*transfer) Audit {
	audit := Audit{Resumptions: len(b.books.resumptions), Setbacks: b.setbacks}
	for _, t := range b.books.transfers {
		tookEffect := len(effective) > 0 && effective[0] == t
		if tookEffect {
			effective = effective[1:]
			if slices.ContainsFunc(t.changes, func(c change) bool { return c.deletes }) {
				audit.Deleted++
			}
		}
		if t.outcome == doubtful {
			audit.Doubtful++
		}
		if !tookEffect {
			audit.Aborted++
		} else if t.group != "" {
			audit.Committed++
		}
	}
	return audit
}
