package stream

import (
	"slices"
	"testing"
)

// log places the numbers at consecutive offsets.
func log(numbers ...int64) (entries []Entry) {
	for offset, number := range numbers {
		entries = append(entries, Entry{number, int64(offset)})
	}
	return entries
}

func TestCheck(t *testing.T) {
	// Five records were sent, and the first four were acknowledged.
	for name, story := range map[string]struct {
		read   []Entry
		faults []string
	}{
		"all acknowledged":           {log(0, 1, 2, 3), nil},
		"the unacknowledged one too": {log(0, 1, 2, 3, 4), nil},
		"nothing":                    {nil, []string{"lost: 4, from number 0"}},
		"the tail lost":              {log(0, 1), []string{"lost: 2, from number 2"}},
		"a hole":                     {[]Entry{{0, 0}, {2, 2}, {3, 3}}, []string{"lost: 1, from number 1"}},
		"a resend stored again":      {log(0, 1, 2, 3, 2, 3), []string{"duplicated: 2, from number 2"}},
		"an unacknowledged twice":    {log(0, 1, 2, 3, 4, 4), []string{"duplicated: 1, from number 4"}},
		"a duplicate for a loss": {log(0, 1, 1, 3),
			[]string{"duplicated: 1, from number 1", "lost: 1, from number 2"}},
		"two swapped": {log(0, 2, 1, 3),
			[]string{"not at the acknowledged offset: 2, from number 1", "out of order: 1, from number 1"}},
		"shifted": {[]Entry{{0, 0}, {1, 1}, {2, 2}, {3, 9}},
			[]string{"not at the acknowledged offset: 1, from number 3"}},
		"a stranger": {log(0, 1, 2, 3, 5), []string{"never sent, or damaged: 1, from number 5"}},
		"a damaged one": {log(0, 1, damaged, 3),
			[]string{"lost: 1, from number 2", "never sent, or damaged: 1, from number -1"}},
	} {
		if faults := Check(5, log(0, 1, 2, 3), story.read); !slices.Equal(faults, story.faults) {
			t.Errorf("%s: got %q, expected %q", name, faults, story.faults)
		}
	}
}

func TestAValueNamesItsNumberUnlessChanged(t *testing.T) {
	here, elsewhere := Partition{"a", 0}, Partition{"a", 1}
	value := here.value(7, 100)
	if number := here.number(value); number != 7 {
		t.Errorf("read number %d", number)
	}
	flipped := slices.Clone(value)
	flipped[50] ^= 1
	for name, number := range map[string]int64{
		"in another partition": elsewhere.number(value),
		"with a bit flipped":   here.number(flipped),
		"cut short":            here.number(value[:99]),
		"empty":                here.number(nil),
	} {
		if number != damaged {
			t.Errorf("a value %s read as number %d", name, number)
		}
	}
}
