package main

import (
	"fmt"
	"slices"
	"time"

	"klamm/suites/stream"
)

// contradictions finds the offsets at which a reader was shown what the final log does not have.
func contradictions(final, read []stream.Entry) []string {
	return missing("an offset showed another record before", read, final)
}

// omissions finds the records of the final log that were never read. Reading one twice is no fault.
func omissions(final, read []stream.Entry) []string {
	return missing("never read", final, read)
}

func missing(fault string, wanted, among []stream.Entry) []string {
	present := make(map[stream.Entry]bool, len(among))
	for _, e := range among {
		present[e] = true
	}
	absent := slices.DeleteFunc(slices.Clone(wanted), func(e stream.Entry) bool { return present[e] })
	if len(absent) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("%s: %d, from offset %d", fault, len(absent), absent[0].Offset)}
}

// noOffset is what a group resumes from if it has never committed.
const noOffset = -1

type commit struct {
	offset int64
	// The second is zero if the commit failed, which leaves open whether it took effect, and when.
	sent, acknowledged time.Time
}

// A resumption is the committed offset that a member was given for a partition that it had gained.
type resumption struct {
	offset int64
	asked  time.Time
}

// A history is what a group's members did with one partition.
type history struct {
	read        []stream.Entry
	commits     []commit
	resumptions []resumption
}

func (h *history) acknowledgedCommits() (count int) {
	for _, c := range h.commits {
		if !c.acknowledged.IsZero() {
			count++
		}
	}
	return count
}

// regressions finds the resumptions that went back on an acknowledged commit, or that no commit
// explains.
//
// The highest commit is not the measure, since a member that takes over may well commit less than
// the one before it. A resumption must give a commit that had not been replaced when it was asked
// for, by one that was both sent and acknowledged in between.
func (h *history) regressions() (faults []string) {
	for _, r := range h.resumptions {
		latest := commit{offset: noOffset}
		for _, c := range h.commits {
			if !c.acknowledged.IsZero() && c.acknowledged.Before(r.asked) && c.sent.After(latest.sent) {
				latest = c
			}
		}
		explains := func(c commit) bool {
			return c.offset == r.offset && (c.acknowledged.IsZero() || c.acknowledged.After(latest.sent))
		}
		if r.offset != latest.offset && !slices.ContainsFunc(h.commits, explains) {
			faults = append(faults, fmt.Sprintf("resumed from %d at %s, when the acknowledged commit was %d",
				r.offset, r.asked.UTC().Format(time.TimeOnly), latest.offset))
		}
	}
	return faults
}
