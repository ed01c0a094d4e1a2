package stream

import (
	"fmt"
	"slices"
)

// An Entry places one record of a partition's numbered stream at an offset.
type Entry struct{ Number, Offset int64 }

// Check compares what a reader got from a partition with what its producer was told.
//
// Records 0 to sent-1 were sent. One that was never acknowledged may be there or not, but like any
// other it may be there only once and in its place.
func Check(sent int64, acknowledged, read []Entry) (faults []string) {
	var duplicated, invented, reordered, lost, moved []int64
	offsets := make(map[int64]int64, len(read))
	highest := int64(-1)
	for _, e := range read {
		_, seen := offsets[e.Number]
		switch {
		case seen:
			duplicated = append(duplicated, e.Number)
			continue
		case e.Number < 0 || e.Number >= sent:
			invented = append(invented, e.Number)
			continue
		case e.Number < highest:
			reordered = append(reordered, e.Number)
		}
		offsets[e.Number] = e.Offset
		highest = max(highest, e.Number)
	}
	for _, e := range acknowledged {
		if offset, found := offsets[e.Number]; !found {
			lost = append(lost, e.Number)
		} else if offset != e.Offset {
			moved = append(moved, e.Number)
		}
	}
	for fault, numbers := range map[string][]int64{
		"duplicated":                     duplicated,
		"never sent, or damaged":         invented,
		"out of order":                   reordered,
		"lost":                           lost,
		"not at the acknowledged offset": moved,
	} {
		if len(numbers) > 0 {
			faults = append(faults, fmt.Sprintf("%s: %d, from number %d", fault, len(numbers), numbers[0]))
		}
	}
	slices.Sort(faults)
	return faults
}
