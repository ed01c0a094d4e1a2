package main

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"time"
)

// Enough that no batch holds the same payload twice, which would flatter compression.
const distinctPayloads = 4096

// Every payload opens with the time at which it was due, as 16 hexadecimal digits.
const (
	opening    = `{"due":"0000000000000000","events":[`
	stampStart = len(`{"due":"`)
	stampEnd   = stampStart + 16
)

var (
	actions   = []string{"viewed", "searched", "added_to_cart", "checked_out", "returned", "rated"}
	countries = []string{"BR", "DE", "FR", "GB", "IN", "JP", "KE", "US"}
	devices   = []string{"android", "ios", "linux", "macos", "windows"}
)

// newPayloads makes JSON-like texts of exactly size bytes, the same ones on every run. Their field
// names repeat and their values vary, so they compress about as well as real events do.
func newPayloads(count, size int) [][]byte {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(words []string) string { return words[random.IntN(len(words))] }
	payloads := make([][]byte, count)
	for n := range payloads {
		text := []byte(opening)
		for len(text) < size {
			text = fmt.Appendf(text,
				`{"id":"%016x","user":%d,"action":%q,"country":%q,"device":%q,"price":%.2f},`,
				random.Uint64(), random.IntN(1_000_000), pick(actions), pick(countries),
				pick(devices), random.Float64()*500)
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

func writeStamp(payload []byte, due time.Duration) {
	var raw [8]byte
	binary.BigEndian.PutUint64(raw[:], uint64(due))
	hex.Encode(payload[stampStart:stampEnd], raw[:])
}

func readStamp(payload []byte) (due time.Duration, ok bool) {
	if len(payload) < stampEnd {
		return 0, false
	}
	var raw [8]byte
	_, err := hex.Decode(raw[:], payload[stampStart:stampEnd])
	return time.Duration(binary.BigEndian.Uint64(raw[:])), err == nil
}
