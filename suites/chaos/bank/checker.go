package bank

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/suites/stream"
)

// A tally gives one line for each kind of fault, however often it occurs.
type tally map[string][]any

func (t tally) add(fault string, example any) { t[fault] = append(t[fault], example) }

func (t tally) lines() (lines []string) {
	for _, fault := range slices.Sorted(maps.Keys(t)) {
		lines = append(lines, fmt.Sprintf("%s: %d, such as %v", fault, len(t[fault]), t[fault][0]))
	}
	return lines
}

// checkLedger judges all that one read_committed reader was shown of the ledger. It also gives the
// transfers that took effect, which decides those whose writers were left in doubt.
func (b *books) checkLedger(read []stream.Entry) (effective []*transfer, faults []string) {
	found, shown := tally{}, map[int64]bool{}
	for _, e := range read {
		if e.Number < 0 {
			found.add("a record was never sent, or is damaged", fmt.Sprint("offset ", e.Offset))
		} else if shown[e.Number] {
			found.add("a leg is duplicated", fmt.Sprint("offset ", e.Offset))
		}
		shown[e.Number] = true
	}
	for _, t := range b.transfers {
		count, balance := 0, 0
		for _, number := range t.legs {
			if shown[number] {
				count, balance = count+1, balance+b.legs[number].amount
			}
		}
		name := fmt.Sprint("transfer ", t.number)
		switch {
		case count > 0 && t.outcome == aborted:
			found.add("an aborted transfer was read", name)
		case count > 0 && count < len(t.legs):
			found.add("a transfer is torn", fmt.Sprintf("%s, which leaves the accounts off by %d", name, balance))
		case count < len(t.legs) && t.outcome == committed:
			found.add("a committed transfer is lost", name)
		case count > 0 || t.outcome == committed:
			effective = append(effective, t)
		}
	}
	return effective, found.lines()
}

// checkOffsets requires that each group's offset was that of its last transfer to take effect.
func (b *books) checkOffsets(effective []*transfer) []string {
	found, last := tally{}, map[string]int64{}
	for _, r := range b.resumptions {
		for ; len(effective) > 0 && effective[0].number < r.after; effective = effective[1:] {
			last[effective[0].group] = int64(effective[0].number)
		}
		expected, hasCommitted := last[r.group]
		if !hasCommitted {
			expected = -1
		}
		if r.offset != expected {
			found.add("an offset and its transfer had different fates",
				fmt.Sprintf("%s at %d when its last transfer was %d", r.group, r.offset, expected))
		}
	}
	return found.lines()
}

// A table is what a reader makes of a partition of the registry: each key's last record, unless that
// deletes it.
type table map[string]*kgo.Record

func tableOf(records []*kgo.Record) table {
	t := table{}
	for _, record := range records {
		if t[string(record.Key)] = record; record.Value == nil {
			delete(t, string(record.Key))
		}
	}
	return t
}

const resurrected = "a deleted key is back"

// checkTable requires just what the effective transfers have left in the partition.
func checkTable(effective []*transfer, partition int32, read table) []string {
	found, expected, deleted := tally{}, map[string]string{}, map[string]bool{}
	for _, t := range effective {
		for _, c := range t.changes {
			if deleted[c.key] = c.deletes; c.deletes {
				delete(expected, c.key)
			} else if c.partition() == partition {
				expected[c.key] = strconv.Itoa(t.number)
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(read)) {
		if deleted[key] {
			found.add(resurrected, key)
		} else if string(read[key].Value) != expected[key] {
			found.add("a key has an old or aborted value", key)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(expected)) {
		if read[key] == nil {
			found.add("a key is lost", key)
		}
	}
	return found.lines()
}

// suspects are the keys that a table must not have, as far as that can be told while writes go on.
// The table was read up to end.
func (b *books) suspects(read table, end int64) map[string]string {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	suspects := map[string]string{}
	for _, t := range b.transfers {
		for _, c := range t.changes {
			record := read[c.key]
			switch {
			case record == nil:
			case t.outcome == committed && c.deletes && c.offset < end:
				suspects[c.key] = resurrected
			case t.outcome == aborted && string(record.Value) == strconv.Itoa(t.number):
				suspects[c.key] = "an aborted value was read"
			}
		}
	}
	return suspects
}

// No transaction outlasts its timeout and the longest fault by this much.
const stallMax = time.Minute

// A stall is how long one replica's last stable offset has stood below its high watermark.
type stall struct {
	offset int64
	since  time.Time
}

// isStuck takes note of what the replica says now.
func (s *stall) isStuck(stable, highWatermark int64, now time.Time) bool {
	if stable == highWatermark {
		*s = stall{}
		return false
	}
	if stable != s.offset || s.since.IsZero() {
		*s = stall{stable, now}
	}
	return now.Sub(s.since) > stallMax
}
