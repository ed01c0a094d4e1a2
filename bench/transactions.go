package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// transactional retries quickly. A write that meets the producer's last transaction still ending is
// refused, and with the default pauses a producer that once fell behind would never catch up.
func transactional(id string) []kgo.Opt {
	const pause = 20 * time.Millisecond
	return []kgo.Opt{
		kgo.TransactionalID(id),
		kgo.MetadataMinAge(pause),
		kgo.RetryBackoffFn(func(int) time.Duration { return pause }),
	}
}

// sendInTransactions hands evenly spaced transactions of size records to the producers in turn.
// Each first aborts one, so that a consumer that is shown aborted records reads too many.
func (p *producers) sendInTransactions(ctx context.Context, plan *schedule, rate, size int) error {
	dueTime := func(n int) time.Duration { return time.Duration(n*size) * time.Second / time.Duration(rate) }
	var running sync.WaitGroup
	for first, client := range p.clients {
		running.Go(func() {
			alarm, err := newAlarm()
			if err == nil {
				err = p.transact(ctx, client, 0, size, kgo.TryAbort)
			}
			for n := first; err == nil && plan.now() < plan.end; n += len(p.clients) {
				if err = alarm.sleep(dueTime(n) - plan.now()); err == nil {
					err = p.transact(ctx, client, dueTime(n), size, kgo.TryCommit)
				}
			}
			if err != nil {
				p.fault.note(err)
			}
		})
	}
	running.Wait()
	return p.fault.err()
}

// transact counts the records as acknowledged only once they are committed.
func (p *producers) transact(ctx context.Context, client *kgo.Client, due time.Duration, size int, end kgo.TransactionEndTry) error {
	if err := client.BeginTransaction(); err != nil {
		return fmt.Errorf("beginning a transaction: %w", err)
	}
	records := make([]*kgo.Record, size)
	writes := kgo.AbortingFirstErrPromise(client)
	for n := range records {
		records[n] = p.record(due)
		client.Produce(ctx, records[n], writes.Promise())
	}
	if err := client.Flush(ctx); err != nil {
		return err
	}
	if err := writes.Err(); err != nil {
		return err
	}
	if err := client.EndTransaction(ctx, end); err != nil {
		return fmt.Errorf("ending a transaction: %w", err)
	}
	if end == kgo.TryCommit {
		for _, record := range records {
			p.finish(record, nil)
		}
	}
	return nil
}
