// Package driver is the Go side of the dialogue between `cargo xtask suites` and a Kafka client.
//
// A driver reads one job from standard input and answers in lines of JSON. It judges nothing: the
// checks, and the meaning of each field, are in crates/xtask/src/suites.
package driver

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"sync"
	"time"
)

// The same in every driver. The session outlasts any check, so a member that is replaced in time
// was replaced because it left.
const (
	HeartbeatInterval = 200 * time.Millisecond
	MetadataMaxAge    = 500 * time.Millisecond
	SessionTimeout    = 2 * time.Minute
)

// A Record is the same going in and coming out, but for its offset.
type Record struct {
	Topic     string      `json:"topic"`
	Partition int32       `json:"partition"`
	Offset    int64       `json:"offset"`
	Timestamp int64       `json:"timestamp"`
	Key       *string     `json:"key"`
	Value     *string     `json:"value"`
	Headers   [][2]string `json:"headers,omitempty"`
}

// A Job has the fields of all four tasks; each uses its own.
type Job struct {
	Bootstrap   string             `json:"bootstrap"`
	Task        string             `json:"task"`
	Topic       string             `json:"topic"`
	Partitions  int32              `json:"partitions"`
	Settings    map[string]*string `json:"settings"`
	Acks        int                `json:"acks"`
	Codec       string             `json:"codec"`
	Records     []Record           `json:"records"`
	Group       string             `json:"group"`
	Pattern     bool               `json:"pattern"`
	Cooperative bool               `json:"cooperative"`
	Instance    string             `json:"instance"`
	Timestamp   int64              `json:"timestamp"`

	ReadCommitted bool `json:"read_committed"`
}

// A Client does the tasks with one library. The context ends when standard input does.
type Client interface {
	Create(context.Context, Job) error
	// Produce returns the offset of each record. It leaves its connections open.
	Produce(context.Context, Job) ([]int64, error)
	// Seek reads the first record of partition 0 at or after a time, if there is one.
	Seek(context.Context, Job) (*Record, error)
	// Consume calls Assigned, Revoked and Committed until the context ends.
	Consume(context.Context, Job) error
}

// Main runs one job and exits.
func Main(client Client) {
	var job Job
	Must(json.NewDecoder(os.Stdin).Decode(&job))
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		cancel()
	}()
	var answer any
	var err error
	switch job.Task {
	case "create":
		err = client.Create(ctx, job)
	case "produce":
		answer, err = client.Produce(ctx, job)
	case "seek":
		answer, err = client.Seek(ctx, job)
	case "consume":
		Must(client.Consume(ctx, job))
		return
	default:
		err = fmt.Errorf("unknown task %q", job.Task)
	}
	Must(err)
	Say(answer)
	// Exiting now could reset a connection before the broker has read what acks=0 sent on it.
	<-ctx.Done()
}

// Must ends the program if there is an error.
func Must(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

var saying sync.Mutex

// Say prints one message.
func Say(message any) {
	saying.Lock()
	defer saying.Unlock()
	Must(json.NewEncoder(os.Stdout).Encode(message))
}

// Assigned reports a partition that the member has gained.
func Assigned(topic string, partition int32) {
	Say(map[string]any{"assigned": []any{topic, partition}})
}

// Revoked reports a partition that the member has given up or lost.
func Revoked(topic string, partition int32) { Say(map[string]any{"revoked": []any{topic, partition}}) }

// Committed reports a record that the member has read, once its offset is committed.
func Committed(record Record) { Say(map[string]any{"committed": record}) }

// Bytes keeps null apart from empty.
func Bytes(text *string) []byte {
	if text == nil {
		return nil
	}
	return append([]byte{}, *text...)
}

// Text keeps null apart from empty.
func Text(bytes []byte) *string {
	if bytes == nil {
		return nil
	}
	return new(string(bytes))
}
