package bank

import (
	"fmt"
	"math/rand/v2"
)

const (
	// A key is deleted this many commits after it was set, so a replica that goes away holds some
	// values whose tombstones it misses.
	keysHeld = 20
	// One key in this many is never deleted.
	lastingOneIn = 20
)

// A keyring is one writer's keys in the registry. No deleted key is set again, so one that comes
// back stays until it is found.
type keyring struct {
	owner string
	made  int
	// Those that are to be deleted, oldest first.
	held []string
}

// changes sets a new key, overwrites a busy one, and deletes the oldest.
func (k *keyring) changes() []change {
	k.made++
	changes := []change{{key: fmt.Sprint(k.owner, "/", k.made)}, {key: fmt.Sprint(k.owner, "/busy-", k.made%5)}}
	if len(k.held) >= keysHeld {
		changes = append(changes, change{key: k.held[0], deletes: true})
	}
	return changes
}

// apply takes note that the changes were committed.
func (k *keyring) apply(changes []change, random *rand.Rand) {
	if changes[len(changes)-1].deletes {
		k.held = k.held[1:]
	}
	if random.IntN(lastingOneIn) > 0 {
		k.held = append(k.held, changes[0].key)
	}
}
