package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/suites/driver"
)

// How long a survey waits for a node, which may be frozen.
const surveyPatience = 700 * time.Millisecond

// health is what the nodes say of the cluster. Each is asked, since one that is cut off goes on
// saying that all is well.
type health struct {
	// The first reason found why the cluster is not whole.
	Ailment string `json:"ailment,omitempty"`
	// The brokers that some node shows as missing from an in-sync set.
	Behind []int32 `json:"behind,omitempty"`
}

// A surveyor has a connection to each node.
type surveyor []*kgo.Broker

func newSurveyor(addresses []string) (nodes surveyor) {
	for _, address := range addresses {
		client, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.ClientID("surveyor"),
			kgo.RequestTimeoutOverhead(surveyPatience))
		driver.Must(err)
		nodes = append(nodes, client.SeedBrokers()[0])
	}
	return nodes
}

func (nodes surveyor) survey(ctx context.Context) (h health) {
	ctx, cancel := context.WithTimeout(ctx, surveyPatience)
	defer cancel()
	behind, ailments := make([][]int32, len(nodes)), make([]error, len(nodes))
	var asking sync.WaitGroup
	for i, node := range nodes {
		asking.Go(func() {
			metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, node)
			if err == nil {
				behind[i], err = judgePartitions(metadata)
			}
			if err == nil {
				err = askAboutQuorum(ctx, node)
			}
			ailments[i] = err
		})
	}
	asking.Wait()
	h.Behind = slices.Compact(slices.Sorted(slices.Values(slices.Concat(behind...))))
	if i := slices.IndexFunc(ailments, func(err error) bool { return err != nil }); i >= 0 {
		h.Ailment = fmt.Sprintf("asking node %d: %v", i+1, ailments[i])
	}
	return h
}

func judgePartitions(metadata *kmsg.MetadataResponse) (behind []int32, ailment error) {
	if len(metadata.Topics) <= len(wholeTopics) {
		ailment = errors.New("a topic is missing")
	}
	for _, topic := range metadata.Topics {
		for _, p := range topic.Partitions {
			for _, replica := range p.Replicas {
				if !slices.Contains(p.ISR, replica) {
					behind = append(behind, replica)
				}
			}
			if p.Leader < 0 || len(p.ISR) != replicas || len(p.OfflineReplicas) > 0 {
				ailment = fmt.Errorf("%s-%d has leader %d, in sync %v and offline %v",
					*topic.Topic, p.Partition, p.Leader, p.ISR, p.OfflineReplicas)
			}
		}
	}
	if len(metadata.Brokers) != replicas {
		ailment = fmt.Errorf("%d brokers are live", len(metadata.Brokers))
	}
	return behind, ailment
}

func askAboutQuorum(ctx context.Context, node *kgo.Broker) error {
	request := kmsg.NewPtrDescribeQuorumRequest()
	request.Topics = []kmsg.DescribeQuorumRequestTopic{
		{Topic: "__cluster_metadata", Partitions: make([]kmsg.DescribeQuorumRequestTopicPartition, 1)},
	}
	response, err := request.RequestWith(ctx, node)
	if err != nil {
		return err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return fmt.Errorf("the quorum is not described: %v", kerr.ErrorForCode(response.ErrorCode))
	}
	return judgeQuorum(response.Topics[0].Partitions[0])
}

// judgeQuorum requires that a wiped node, which comes back as an observer, has its vote again.
func judgeQuorum(quorum kmsg.DescribeQuorumResponseTopicPartition) error {
	if err := kerr.ErrorForCode(quorum.ErrorCode); err != nil {
		return fmt.Errorf("the quorum: %w", err)
	}
	if len(quorum.CurrentVoters) != replicas || len(quorum.Observers) > 0 {
		return fmt.Errorf("the quorum has %d voters and %d observers", len(quorum.CurrentVoters), len(quorum.Observers))
	}
	for _, voter := range quorum.CurrentVoters {
		if voter.LogEndOffset < quorum.HighWatermark {
			return fmt.Errorf("voter %d is at %d of %d", voter.ReplicaID, voter.LogEndOffset, quorum.HighWatermark)
		}
	}
	return nil
}
