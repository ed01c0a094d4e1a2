package bank

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/suites/stream"
)

// A story has four transfers by one teller, with the legs 0 and 1, 2 and 3, and so on:
//
//	0, committed, sets a and b
//	1, aborted,   sets c and deletes b
//	2, committed, deletes a, at offset 7
//	3, doubtful,  sets b
//
// The three keys are in one partition.
type story struct {
	books
	records [][]*kgo.Record
}

var a, b, c = keys()

func keys() (a, b, c string) {
	var found []string
	for key := "k"; len(found) < 3; key += "k" {
		if (change{key: key}).partition() == 0 {
			found = append(found, key)
		}
	}
	return found[0], found[1], found[2]
}

func newStory() *story {
	s := &story{}
	add := func(outcome outcome, changes ...change) {
		t, records := s.open("teller", []leg{{account: 0, amount: -5}, {account: 1, amount: 5}}, changes)
		records[len(records)-1].Offset = 7
		s.note(t, records, outcome)
		s.records = append(s.records, records)
	}
	add(committed, change{key: a}, change{key: b})
	add(aborted, change{key: c}, change{key: b, deletes: true})
	add(committed, change{key: a, deletes: true})
	add(doubtful, change{key: b})
	return s
}

func (s *story) read(legs ...int64) ([]*transfer, []string) {
	var read []stream.Entry
	for offset, number := range legs {
		read = append(read, stream.Entry{Number: number, Offset: int64(offset)})
	}
	return s.checkLedger(read)
}

// table is made of the changes that these pairs of transfer and index name.
func (s *story) table(changes ...[2]int) table {
	var records []*kgo.Record
	for _, at := range changes {
		records = append(records, s.records[at[0]][2+at[1]])
	}
	return tableOf(records)
}

func expect(t *testing.T, name string, faults []string, fault string) {
	t.Helper()
	if fault == "" && len(faults) > 0 || fault != "" && (len(faults) != 1 || !strings.Contains(faults[0], fault)) {
		t.Errorf("%s: got %q, expected %q", name, faults, fault)
	}
}

func TestATransferIsReadWholeIfCommittedAndNotAtAllIfAborted(t *testing.T) {
	for name, test := range map[string]struct {
		legs  []int64
		fault string
	}{
		"without the doubtful one": {[]int64{0, 1, 4, 5}, ""},
		"with the doubtful one":    {[]int64{0, 1, 4, 5, 6, 7}, ""},
		"an aborted one":           {[]int64{0, 1, 2, 3, 4, 5}, "an aborted transfer was read: 1, such as transfer 1"},
		"part of an aborted one":   {[]int64{0, 1, 3, 4, 5}, "an aborted transfer was read"},
		"part of a committed one":  {[]int64{0, 4, 5}, "torn: 1, such as transfer 0, which leaves the accounts off by -5"},
		"part of a doubtful one":   {[]int64{0, 1, 4, 5, 7}, "torn"},
		"none of a committed one":  {[]int64{0, 1}, "a committed transfer is lost: 1, such as transfer 2"},
		"a leg twice":              {[]int64{0, 1, 1, 4, 5}, "duplicated"},
		"a stranger":               {[]int64{0, 1, -1, 4, 5}, "never sent"},
	} {
		_, faults := newStory().read(test.legs...)
		expect(t, name, faults, test.fault)
	}
}

func TestALegIsKnownOnlyUnchangedAndInItsOwnPartition(t *testing.T) {
	s := newStory()
	sent := *s.records[0][1]
	moved, changed, invented := sent, sent, sent
	moved.Partition++
	changed.Value = []byte(strings.Replace(string(sent.Value), "+5", "+6", 1))
	invented.Value = []byte("99: +5")
	for record, number := range map[*kgo.Record]int64{&sent: 1, &moved: -1, &changed: -1, &invented: -1} {
		if _, entry := s.identify(record); entry.Number != number {
			t.Errorf("%q in partition %d: got %d", record.Value, record.Partition, entry.Number)
		}
	}
}

func TestAnOffsetSharesTheFateOfItsTransfer(t *testing.T) {
	const differs = "different fates"
	for name, test := range map[string]struct {
		resumption
		doubtfulLegs []int64
		fault        string
	}{
		"before any":                  {resumption{"teller", -1, 0}, nil, ""},
		"past an abort":               {resumption{"teller", 0, 2}, nil, ""},
		"from an abort":               {resumption{"teller", 1, 2}, nil, differs},
		"without a commit":            {resumption{"teller", 0, 3}, nil, differs},
		"from another group's":        {resumption{"other", 2, 3}, nil, differs},
		"with doubtful records":       {resumption{"teller", 3, 4}, []int64{6, 7}, ""},
		"without records that count":  {resumption{"teller", 2, 4}, []int64{6, 7}, differs},
		"from records that never did": {resumption{"teller", 3, 4}, nil, differs},
	} {
		s := newStory()
		s.resumptions = []resumption{test.resumption}
		effective, _ := s.read(append(test.doubtfulLegs, 0, 1, 4, 5)...)
		expect(t, name, s.checkOffsets(effective), test.fault)
	}
}

func TestTheRegistryHasJustWhatTookEffect(t *testing.T) {
	for name, test := range map[string]struct {
		changes          [][2]int
		fault, meanwhile string
	}{
		"not yet compacted":        {[][2]int{{0, 0}, {0, 1}, {2, 0}}, "", ""},
		"compacted":                {[][2]int{{0, 1}}, "", ""},
		"without its tombstone":    {[][2]int{{0, 0}, {0, 1}}, resurrected, resurrected},
		"an aborted value":         {[][2]int{{0, 1}, {1, 0}}, "old or aborted value", "aborted value"},
		"an aborted tombstone":     {[][2]int{{0, 1}, {1, 1}}, "a key is lost", ""},
		"a value without its legs": {[][2]int{{3, 0}}, "old or aborted value", ""},
	} {
		s := newStory()
		effective, _ := s.read(0, 1, 4, 5)
		read := s.table(test.changes...)
		expect(t, name, checkTable(effective, 0, read), test.fault)
		expect(t, name+", meanwhile", slices.Collect(maps.Values(s.suspects(read, 8))), test.meanwhile)
	}
	s := newStory()
	if suspects := s.suspects(s.table([2]int{0, 0}), 7); len(suspects) > 0 {
		t.Errorf("a reader that has not reached the tombstone is accused: %v", suspects)
	}
}

func TestALastStableOffsetIsStuckOnlyIfItStandsBelowTheHighWatermark(t *testing.T) {
	for name, test := range map[string]struct {
		first, second [2]int64
		stuck         bool
	}{
		"it stands":              {[2]int64{5, 9}, [2]int64{5, 20}, true},
		"it stands at 0":         {[2]int64{0, 9}, [2]int64{0, 9}, true},
		"it moves":               {[2]int64{5, 9}, [2]int64{6, 20}, false},
		"the partition is idle":  {[2]int64{5, 5}, [2]int64{5, 5}, false},
		"a transaction just now": {[2]int64{5, 5}, [2]int64{5, 6}, false},
	} {
		var s stall
		began := time.Unix(1, 0)
		if s.isStuck(test.first[0], test.first[1], began) ||
			s.isStuck(test.second[0], test.second[1], began.Add(stallMax+1)) != test.stuck {
			t.Error(name)
		}
	}
}
