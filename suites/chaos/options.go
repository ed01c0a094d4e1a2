package main

import (
	"context"
	"errors"
	"net"
	"os"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/suites/driver"
)

// clientOptions are for clients that give up on a silent node soon, so that the pause in writes is
// the cluster's and not their own.
func clientOptions(j job) func(name string) []kgo.Opt {
	log, err := os.Create(j.Log)
	driver.Must(err)
	return func(name string) []kgo.Opt {
		prefix := func() string { return time.Now().UTC().Format("15:04:05.000 ") + name + " " }
		d := &dialer{}
		return []kgo.Opt{
			kgo.SeedBrokers(j.Bootstrap...),
			kgo.ClientID(name),
			kgo.WithLogger(kgo.BasicLogger(log, kgo.LogLevelInfo, prefix)),
			kgo.Dialer(d.dial),
			kgo.WithHooks(d),
			kgo.RetryBackoffFn(func(int) time.Duration { return 100 * time.Millisecond }),
			kgo.MetadataMinAge(100 * time.Millisecond),
			kgo.MetadataMaxAge(time.Second),
			kgo.RequestTimeoutOverhead(time.Second),
			kgo.ProduceRequestTimeout(time.Second),
			kgo.FetchMaxWait(500 * time.Millisecond),
		}
	}
}

// How long a client stays away from a node that has left a request unanswered.
const shunning = 300 * time.Millisecond

// A dialer refuses, for a moment, to call a node that has just been silent.
//
// franz-go has one queue for each node, in which every request waits out a handshake of its own
// with a frozen one. A request for metadata can be behind a dozen of those.
type dialer struct {
	// When each address last timed out.
	silences sync.Map
}

func (d *dialer) OnBrokerRead(node kgo.BrokerMetadata, _ int16, _ int, _, _ time.Duration, err error) {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		d.silences.Store(net.JoinHostPort(node.Host, strconv.Itoa(int(node.Port))), time.Now())
	}
}

func (d *dialer) dial(ctx context.Context, network, address string) (net.Conn, error) {
	if silence, found := d.silences.Load(address); found && time.Since(silence.(time.Time)) < shunning {
		return nil, &net.OpError{Op: "dial", Net: network, Err: syscall.ECONNREFUSED}
	}
	return new(net.Dialer).DialContext(ctx, network, address)
}
