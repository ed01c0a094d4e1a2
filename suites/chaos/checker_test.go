package main

import (
	"slices"
	"testing"
	"time"

	"klamm/suites/stream"
)

// log places the numbers at consecutive offsets.
func log(numbers ...int64) (entries []stream.Entry) {
	for offset, number := range numbers {
		entries = append(entries, stream.Entry{Number: number, Offset: int64(offset)})
	}
	return entries
}

func TestReadsAreHeldAgainstTheFinalLog(t *testing.T) {
	final := log(0, 1, 2, 3)
	for name, story := range map[string]struct {
		read   []stream.Entry
		faults []string
	}{
		"all":           {final, nil},
		"some twice":    {slices.Concat(final[:3], final[1:]), nil},
		"a jump":        {slices.Concat(final[:1], final[3:]), []string{"never read: 2, from offset 1"}},
		"since cut off": {log(0, 1, 2, 3, 4), []string{"an offset showed another record before: 1, from offset 4"}},
		"since replaced": {slices.Concat(log(0, 1, 7), final[2:]),
			[]string{"an offset showed another record before: 1, from offset 2"}},
	} {
		faults := slices.Concat(contradictions(final, story.read), omissions(final, story.read))
		if !slices.Equal(faults, story.faults) {
			t.Errorf("%s: got %q, expected %q", name, faults, story.faults)
		}
	}
}

func TestAGroupMayResumeOnlyFromACommitThatStillStands(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	commits := []commit{
		{10, at(2), at(3)},
		{20, at(4), at(6)},
		{30, at(8), time.Time{}},
		// A member that took over from 20 without seeing 30.
		{25, at(10), at(11)},
	}
	for name, story := range map[string]struct {
		resumption
		sound bool
	}{
		"from nothing, at first":               {resumption{noOffset, at(1)}, true},
		"from nothing, after a commit":         {resumption{noOffset, at(5)}, false},
		"from the old, during a commit":        {resumption{10, at(5)}, true},
		"from the new, during a commit":        {resumption{20, at(5)}, true},
		"from the old, after a commit":         {resumption{10, at(7)}, false},
		"without a commit that failed":         {resumption{20, at(9)}, true},
		"from a commit that failed":            {resumption{30, at(9)}, true},
		"from a lower commit that came later":  {resumption{25, at(12)}, true},
		"from one that a later one replaced":   {resumption{20, at(12)}, false},
		"from an offset that nobody committed": {resumption{99, at(12)}, false},
	} {
		h := history{commits: commits, resumptions: []resumption{story.resumption}}
		if faults := h.regressions(); (len(faults) == 0) != story.sound {
			t.Errorf("%s: got %q", name, faults)
		}
	}
}
