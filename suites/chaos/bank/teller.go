package bank

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"klamm/suites/stream"
)

const (
	accounts           = 12
	transferInterval   = 80 * time.Millisecond
	transactionTimeout = 5 * time.Second
	// A transaction that is left to its timeout holds every reader back for this long.
	desertionTimeout = time.Second
	// Markers that took longer than this may have been sent twice.
	markerDelayMax = time.Second
)

// A teller makes one transfer after another under one transactional id, which is also its group.
type teller struct {
	*Bank
	name string
	// Whether it keeps one epoch for many transactions, as clients did before KIP-890.
	classic bool
	random  *rand.Rand
	keys    keyring
	// When it last committed a transfer.
	succeeded atomic.Pointer[time.Time]
}

// A session is one producer. Starting the next fences it.
type session struct {
	*kgo.Client
	// Whether a request went unanswered, and may yet arrive.
	hasDoubts atomic.Bool
}

func (s *session) OnBrokerE2E(_ kgo.BrokerMetadata, _ int16, e2e kgo.BrokerE2E) {
	if e2e.Err() != nil {
		s.hasDoubts.Store(true)
	}
}

// errRestart ends a session in which nothing went wrong.
var errRestart = errors.New("the teller restarts")

// work goes on until stop is done, and then finds out what became of the last transfer.
func (t *teller) work(ctx, stop context.Context) {
	for isLast := false; !isLast && ctx.Err() == nil; {
		isLast = stop.Err() != nil
		s, err := t.connect(ctx, t.name, transactionTimeout)
		if err == nil {
			err = t.resume(ctx, s)
		}
		isLast = isLast && err == nil
		for ; err == nil && stop.Err() == nil; time.Sleep(transferInterval) {
			err = t.transact(ctx, s)
		}
		s.Close()
		t.noteSetback(t.name, err)
		time.Sleep(transferInterval)
	}
}

func (t *teller) connect(ctx context.Context, id string, timeout time.Duration) (*session, error) {
	// franz-go takes the classic protocol if it may not use the versions of the new one.
	s, versions := &session{}, kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.TxnOffsetCommit.Int16(), 5)
	versions.SetMaxKeyVersion(kmsg.OffsetCommit.Int16(), 9)
	versions.SetMaxKeyVersion(kmsg.OffsetFetch.Int16(), 7)
	if t.classic {
		versions.SetMaxKeyVersion(kmsg.TxnOffsetCommit.Int16(), 4)
		versions.SetMaxKeyVersion(kmsg.Produce.Int16(), 11)
		versions.SetMaxKeyVersion(kmsg.EndTxn.Int16(), 4)
	}
	s.Client = stream.NewProducer(t.options(t.name),
		kgo.TransactionalID(id), kgo.TransactionTimeout(timeout), kgo.MaxVersions(versions), kgo.WithHooks(s))
	_, _, err := s.ProducerID(ctx)
	return s, err
}

// transact makes one transfer. Most are committed, and the rest end in every other way.
func (t *teller) transact(ctx context.Context, s *session) error {
	// In the classic protocol a late copy of a request or of a marker acts on whichever transaction
	// is open by then, in Kafka too. Only a new epoch is safe from them.
	if t.classic && s.hasDoubts.Load() {
		return errRestart
	}
	fate := t.random.IntN(100)
	if fate == 0 {
		return t.desert(ctx)
	}
	if err := s.BeginTransaction(); err != nil {
		return err
	}
	if began := time.Now(); t.classic {
		// This waits for the last transaction's markers.
		if err := t.addGroup(ctx, s); err != nil {
			return err
		} else if time.Since(began) > markerDelayMax {
			return errRestart
		}
	}
	transfer, records := t.books.open(t.name, t.legs(), t.keys.changes())
	half := len(records) / 2
	if err := s.ProduceSync(ctx, records[:half]...).FirstErr(); err != nil {
		return err
	}
	if err := t.commitOffset(ctx, s, transfer); err != nil {
		return err
	}
	if fate == 1 {
		return t.beFenced(ctx, s, records[half:])
	}
	if err := s.ProduceSync(ctx, records[half:]...).FirstErr(); err != nil {
		return err
	}
	switch {
	case fate == 2:
		return t.beFenced(ctx, s, nil)
	case fate < 5:
		return errRestart
	case fate < 25:
		return s.EndTransaction(ctx, kgo.TryAbort)
	}
	t.books.note(transfer, records, doubtful)
	if err := s.EndTransaction(ctx, kgo.TryCommit); err != nil {
		return err
	}
	t.books.note(transfer, records, committed)
	t.keys.apply(transfer.changes, t.random)
	t.succeeded.Store(new(time.Now()))
	return nil
}

// legs pays one to three accounts from another.
func (t *teller) legs() []leg {
	chosen := t.random.Perm(accounts)[:2+t.random.IntN(3)]
	legs := []leg{{account: chosen[0]}}
	for _, account := range chosen[1:] {
		amount := 1 + t.random.IntN(1000)
		legs[0].amount -= amount
		legs = append(legs, leg{account: account, amount: amount})
	}
	return legs
}

// desert leaves a transfer open under an id that is never used again, so only its timeout ends it.
func (t *teller) desert(ctx context.Context) error {
	transfer, records := t.books.open("", t.legs(), t.keys.changes())
	s, err := t.connect(ctx, fmt.Sprint("deserter-", transfer.number), desertionTimeout)
	defer s.Close()
	if err == nil {
		err = s.BeginTransaction()
	}
	if err == nil {
		err = s.ProduceSync(ctx, records...).FirstErr()
	}
	return err
}

// beFenced starts a successor, and then carries on as if it had not heard of that.
func (t *teller) beFenced(ctx context.Context, zombie *session, rest []*kgo.Record) error {
	successor, err := t.connect(ctx, t.name, transactionTimeout)
	successor.Close()
	if err != nil {
		return err
	}
	if zombie.ProduceSync(ctx, rest...).FirstErr() == nil && zombie.EndTransaction(ctx, kgo.TryCommit) == nil {
		t.accuse(fmt.Sprintf("%s was told that it had committed, after it had been fenced", t.name))
	}
	return errRestart
}

// noteSetback counts why a session ended. Any error may follow from a fault, except one that says
// that the partition has forgotten what it acknowledged.
func (b *Bank) noteSetback(who string, err error) {
	if errors.Is(err, kerr.OutOfOrderSequenceNumber) {
		b.accuse(fmt.Sprintf("%s failed: %v", who, err))
	}
	if err == nil || errors.Is(err, errRestart) {
		return
	}
	cause := "no answer"
	if refusal, ok := errors.AsType[*kerr.Error](err); ok {
		cause = refusal.Message
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.setbacks[cause]++
}
