package main

import (
	"fmt"
	"slices"
)

// An entry places one record of a partition's numbered stream at an offset.
type entry struct{ number, offset int64 }

// check compares what a reader got from a partition with what its producer was told.
//
// Records 0 to sent-1 were sent. One that was never acknowledged may be there or not, but like any
// other it may be there only once and in its place.
func check(sent int64, acknowledged, read []entry) (faults []string) {
	var duplicated, invented, reordered, lost, moved []int64
	offsets := make(map[int64]int64, len(read))
	highest := int64(-1)
	for _, e := range read {
		_, seen := offsets[e.number]
		switch {
		case seen:
			duplicated = append(duplicated, e.number)
			continue
		case e.number < 0 || e.number >= sent:
			invented = append(invented, e.number)
			continue
		case e.number < highest:
			reordered = append(reordered, e.number)
		}
		offsets[e.number] = e.offset
		highest = max(highest, e.number)
	}
	for _, e := range acknowledged {
		if offset, found := offsets[e.number]; !found {
			lost = append(lost, e.number)
		} else if offset != e.offset {
			moved = append(moved, e.number)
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
