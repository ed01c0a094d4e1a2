package stream

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math/rand/v2"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A Partition holds one stream.
type Partition struct {
	Topic string
	Index int32
}

func (p Partition) String() string { return fmt.Sprintf("%s-%d", p.Topic, p.Index) }

// A value is a checksum, the record's number, and noise. The checksum covers the partition's name
// too, so a record that turns up in the wrong partition counts as damaged.
const (
	numberStart = 4
	noiseStart  = numberStart + 8
	damaged     = -1
)

func (p Partition) checksum(value []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE([]byte(p.String())), crc32.IEEETable, value[numberStart:])
}

func (p Partition) value(number int64, size int) []byte {
	value := make([]byte, size)
	binary.BigEndian.PutUint64(value[numberStart:], uint64(number))
	noise := rand.NewPCG(uint64(number), 0)
	for at := noiseStart; at+8 <= size; at += 8 {
		binary.BigEndian.PutUint64(value[at:], noise.Uint64())
	}
	binary.BigEndian.PutUint32(value, p.checksum(value))
	return value
}

// number returns the number in a value of this partition, or damaged.
func (p Partition) number(value []byte) int64 {
	if len(value) < noiseStart || binary.BigEndian.Uint32(value) != p.checksum(value) {
		return damaged
	}
	return int64(binary.BigEndian.Uint64(value[numberStart:]))
}

// Identify says where a record was read, and which of that partition's stream it is.
func Identify(record *kgo.Record) (Partition, Entry) {
	p := Partition{record.Topic, record.Partition}
	return p, Entry{p.number(record.Value), record.Offset}
}
