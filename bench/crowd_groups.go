package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	groupTopic      = "grouped-0"
	groupPartitions = 4
	// Groups share connections, so that their cost is not that of as many connections.
	troops         = 32
	heartbeatEvery = 5 * time.Second
	sessionMillis  = 600_000
)

// memberships are groups of one member each, half of them in each protocol, that send heartbeats.
// They are served once each has committed its offsets.
type memberships struct {
	topic  *topicSet
	troops [troops]troop
}

// A troop is the members that take turns on one set of lines.
type troop struct {
	turn    sync.Mutex
	beating sync.Once
	nodes   lines
	members []*groupMember
}

type groupMember struct {
	group       string
	classic     bool
	coordinator int32 // 0 while it is not known
	id          string
	epoch       int32 // 0 until it has joined
	owned       []kmsg.ConsumerGroupHeartbeatRequestTopic
}

func newMemberships(count int) *memberships {
	ms := &memberships{topic: newTopicSet("grouped", groupPartitions, groupPartitions)}
	for n := range count {
		t := &ms.troops[n%troops]
		t.members = append(t.members, &groupMember{group: fmt.Sprintf("group-%d", n), classic: n%2 == 0})
	}
	return ms
}

func (ms *memberships) attend(ctx context.Context, live map[int32]string) error {
	w := beginWait()
	if err := ms.topic.attend(ctx, live); err != nil {
		return err
	}
	var failures [troops]error
	var running sync.WaitGroup
	for n := range ms.troops {
		running.Go(func() { failures[n] = ms.troops[n].attend(ctx, w, live, ms.topic.written) })
	}
	running.Wait()
	return errors.Join(failures[:]...)
}

func (t *troop) attend(ctx context.Context, w wait, live map[int32]string, offset int64) error {
	t.turn.Lock()
	defer t.turn.Unlock()
	t.nodes.close()
	t.nodes = linesTo(live)
	for _, m := range t.members {
		err := w.until(ctx, func() error {
			if err := m.beat(ctx, t.nodes); err != nil {
				return err
			}
			return m.note(m.commit(ctx, t.nodes[m.coordinator], offset))
		})
		if err != nil {
			return fmt.Errorf("%s: %w", m.group, err)
		}
	}
	t.beating.Do(func() { go t.keepBeating(ctx) })
	return nil
}

// keepBeating ignores failures: the next attend meets any that last.
func (t *troop) keepBeating(ctx context.Context) {
	if len(t.members) == 0 {
		return
	}
	ticks := time.Tick(heartbeatEvery / time.Duration(len(t.members)))
	for n := 0; ctx.Err() == nil; n++ {
		<-ticks
		t.turn.Lock()
		_ = t.members[n%len(t.members)].beat(ctx, t.nodes)
		t.turn.Unlock()
	}
}

// beat finds the coordinator and joins if need be.
func (m *groupMember) beat(ctx context.Context, nodes lines) error {
	if nodes[m.coordinator] == nil {
		request := kmsg.NewPtrFindCoordinatorRequest()
		request.CoordinatorKeys = []string{m.group}
		response, err := request.RequestWith(ctx, nodes.any())
		if err != nil {
			return err
		}
		if m.coordinator = response.Coordinators[0].NodeID; nodes[m.coordinator] == nil {
			return errors.New("no live node coordinates it")
		}
	}
	switch node := nodes[m.coordinator]; {
	case !m.classic:
		return m.note(m.beatAsConsumer(ctx, node))
	case m.epoch == 0:
		return m.note(m.joinAsClassic(ctx, node))
	default:
		request := &kmsg.HeartbeatRequest{Group: m.group, MemberID: m.id, Generation: m.epoch}
		response, err := request.RequestWith(ctx, node)
		if err == nil {
			err = kerr.ErrorForCode(response.ErrorCode)
		}
		return m.note(err)
	}
}

// note forgets whatever err shows to be out of date.
func (m *groupMember) note(err error) error {
	switch err {
	case nil:
	case kerr.UnknownMemberID:
		m.id, m.epoch = "", 0
	case kerr.FencedMemberEpoch, kerr.IllegalGeneration, kerr.RebalanceInProgress:
		m.epoch = 0
	default:
		m.coordinator = 0
	}
	return err
}

func (m *groupMember) joinAsClassic(ctx context.Context, node *line) error {
	subscription := kmsg.ConsumerMemberMetadata{Topics: []string{groupTopic}}
	joined, err := (&kmsg.JoinGroupRequest{
		Group: m.group, MemberID: m.id, ProtocolType: "consumer",
		SessionTimeoutMillis: sessionMillis, RebalanceTimeoutMillis: sessionMillis,
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription.AppendTo(nil)}},
	}).RequestWith(ctx, node)
	if err != nil {
		return err
	}
	if err = kerr.ErrorForCode(joined.ErrorCode); err == kerr.MemberIDRequired {
		m.id = joined.MemberID
		return m.joinAsClassic(ctx, node)
	} else if err != nil {
		return err
	}
	share := kmsg.ConsumerMemberAssignmentTopic{Topic: groupTopic}
	for partition := range int32(groupPartitions) {
		share.Partitions = append(share.Partitions, partition)
	}
	assignment := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{share}}
	synced, err := (&kmsg.SyncGroupRequest{
		Group: m.group, MemberID: m.id, Generation: joined.Generation,
		ProtocolType: joined.ProtocolType, Protocol: joined.Protocol,
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{
			{MemberID: m.id, MemberAssignment: assignment.AppendTo(nil)},
		},
	}).RequestWith(ctx, node)
	if err == nil {
		err = kerr.ErrorForCode(synced.ErrorCode)
	}
	if err == nil {
		m.epoch = joined.Generation
	}
	return err
}

func (m *groupMember) beatAsConsumer(ctx context.Context, node *line) error {
	request := kmsg.NewPtrConsumerGroupHeartbeatRequest()
	m.id = m.group + "-member"
	request.Group, request.MemberID, request.MemberEpoch = m.group, m.id, m.epoch
	request.Topics = m.owned
	if m.epoch == 0 {
		request.RebalanceTimeoutMillis, request.SubscribedTopicNames = sessionMillis, []string{groupTopic}
		request.Topics = []kmsg.ConsumerGroupHeartbeatRequestTopic{}
	}
	response, err := request.RequestWith(ctx, node)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		return err
	}
	// What it is assigned, it acknowledges once.
	m.epoch, m.owned = response.MemberEpoch, nil
	if response.Assignment != nil {
		for _, t := range response.Assignment.Topics {
			m.owned = append(m.owned, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: t.TopicID, Partitions: t.Partitions})
		}
	}
	return nil
}

func (m *groupMember) commit(ctx context.Context, node *line, offset int64) error {
	offsets := kmsg.OffsetCommitRequestTopic{Topic: groupTopic}
	for partition := range int32(groupPartitions) {
		offsets.Partitions = append(offsets.Partitions,
			kmsg.OffsetCommitRequestTopicPartition{Partition: partition, Offset: offset, LeaderEpoch: -1})
	}
	response, err := (&kmsg.OffsetCommitRequest{
		Group: m.group, MemberID: m.id, Generation: m.epoch, Topics: []kmsg.OffsetCommitRequestTopic{offsets},
	}).RequestWith(ctx, node)
	if err != nil {
		return err
	}
	for _, partition := range response.Topics[0].Partitions {
		if err := kerr.ErrorForCode(partition.ErrorCode); err != nil {
			return err
		}
	}
	return nil
}
