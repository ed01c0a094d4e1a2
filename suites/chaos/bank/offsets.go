package bank

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A teller commits each transfer's number as its group's offset in this partition of the ledger. It
// reads nothing, so it sends these requests itself.
const progressPartition = 0

// insist repeats a request while the answer is that it came too soon.
func insist(ctx context.Context, request func() error) error {
	for {
		err := request()
		isEarly := errors.Is(err, kerr.ConcurrentTransactions) || errors.Is(err, kerr.UnstableOffsetCommit)
		if !isEarly || ctx.Err() != nil {
			return err
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func (t *teller) addGroup(ctx context.Context, s *session) (err error) {
	request := kmsg.NewPtrAddOffsetsToTxnRequest()
	request.TransactionalID, request.Group = t.name, t.name
	if request.ProducerID, request.ProducerEpoch, err = s.ProducerID(ctx); err != nil {
		return err
	}
	return insist(ctx, func() error {
		response, err := request.RequestWith(ctx, s)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(response.ErrorCode)
	})
}

func (t *teller) commitOffset(ctx context.Context, s *session, transfer *transfer) (err error) {
	request := kmsg.NewPtrTxnOffsetCommitRequest()
	request.TransactionalID, request.Group = t.name, t.name
	if request.ProducerID, request.ProducerEpoch, err = s.ProducerID(ctx); err != nil {
		return err
	}
	request.Topics = []kmsg.TxnOffsetCommitRequestTopic{{
		Topic:      LedgerTopic,
		Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Partition: progressPartition, Offset: int64(transfer.number)}},
	}}
	return insist(ctx, func() error {
		response, err := request.RequestWith(ctx, s)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
	})
}

// resume notes the group's offset, now that the session has ended any transaction before it.
//
// A coordinator that is cut off still answers reads. A consumer cannot join a group there, and a
// teller likewise believes only one that has just taken a write.
func (t *teller) resume(ctx context.Context, s *session) error {
	find := kmsg.NewPtrFindCoordinatorRequest()
	find.CoordinatorKey = t.name
	found, err := find.RequestWith(ctx, s)
	if err != nil {
		return err
	} else if found.ErrorCode != 0 {
		return kerr.ErrorForCode(found.ErrorCode)
	}
	coordinator := s.Broker(int(found.NodeID))

	write := kmsg.NewPtrOffsetCommitRequest()
	write.Group = t.name
	write.Topics = []kmsg.OffsetCommitRequestTopic{
		{Topic: LedgerTopic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Partition: progressPartition + 1}}},
	}
	written, err := write.RequestWith(ctx, coordinator)
	if err != nil {
		return err
	} else if code := written.Topics[0].Partitions[0].ErrorCode; code != 0 {
		return kerr.ErrorForCode(code)
	}

	read := kmsg.NewPtrOffsetFetchRequest()
	read.Group, read.RequireStable = t.name, true
	read.Topics = []kmsg.OffsetFetchRequestTopic{{Topic: LedgerTopic, Partitions: []int32{progressPartition}}}
	return insist(ctx, func() error {
		response, err := read.RequestWith(ctx, coordinator)
		if err != nil {
			return err
		} else if response.ErrorCode != 0 {
			return kerr.ErrorForCode(response.ErrorCode)
		}
		partition := response.Topics[0].Partitions[0]
		if partition.ErrorCode == 0 {
			t.books.noteResumption(t.name, partition.Offset)
		}
		return kerr.ErrorForCode(partition.ErrorCode)
	})
}
