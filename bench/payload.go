package main

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"time"
)

// Enough that no batch holds the same payload twice, which would flatter compression.
const distinctPayloads = 4096

// Every payload's first field is the time at which it was due: a mark and 16 hexadecimal digits.
const (
	blankStamp = "@0000000000000000"
	opening    = `{"due":"` + blankStamp + `","events":[`
)

var (
	actions   = []string{"viewed", "searched", "added_to_cart", "checked_out", "returned", "rated"}
	countries = []string{"BR", "DE", "FR", "GB", "IN", "JP", "KE", "US"}
	devices   = []string{"android", "ios", "linux", "macos", "windows"}
)

type event struct {
	id                      string
	user                    int
	action, country, device string
	price                   float64
}

// newEvents makes a source of events, the same ones on every run.
func newEvents() func() event {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(words []string) string { return words[random.IntN(len(words))] }
	return func() event {
		return event{
			fmt.Sprintf("%016x", random.Uint64()), random.IntN(1_000_000),
			pick(actions), pick(countries), pick(devices), random.Float64() * 500,
		}
	}
}

func (e event) appendJSON(text []byte) []byte {
	return fmt.Appendf(text, `{"id":%q,"user":%d,"action":%q,"country":%q,"device":%q,"price":%.2f},`,
		e.id, e.user, e.action, e.country, e.device, e.price)
}

// newPayloads makes JSON-like texts of exactly size bytes. Their field names repeat and their
// values vary, so they compress about as well as real events do.
func newPayloads(count, size int) [][]byte {
	next := newEvents()
	payloads := make([][]byte, count)
	for n := range payloads {
		text := []byte(opening)
		for len(text) < size {
			text = next().appendJSON(text)
		}
		payloads[n] = text[:size:size]
	}
	return payloads
}

// newKeys makes enough distinct keys to reach every partition of a wide topic.
func newKeys() [][]byte {
	keys := make([][]byte, 1<<16)
	for n := range keys {
		keys[n] = fmt.Appendf(nil, "user-%05d", n)
	}
	return keys
}

// stampOf gives the stamp's digits, or nothing if the payload has none.
func stampOf(payload []byte) []byte {
	start := bytes.IndexByte(payload, blankStamp[0])
	if start < 0 || start+len(blankStamp) > len(payload) {
		return nil
	}
	return payload[start+1 : start+len(blankStamp)]
}

func writeStamp(payload []byte, due time.Duration) {
	var raw [8]byte
	binary.BigEndian.PutUint64(raw[:], uint64(due))
	hex.Encode(stampOf(payload), raw[:])
}

func readStamp(payload []byte) (due time.Duration, ok bool) {
	var raw [8]byte
	read, _ := hex.Decode(raw[:], stampOf(payload))
	return time.Duration(binary.BigEndian.Uint64(raw[:])), read == len(raw)
}
