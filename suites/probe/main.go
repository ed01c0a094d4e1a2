// Command probe tries franz-go's ways into a protected node.
//
// Its jobs and answers are described in crates/xtask/src/suites/security/probes.rs.
package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"klamm/suites/driver"
)

const patience = 60 * time.Second

type attempt struct {
	Address string
	Topic   string
	Value   string
	// Only security.protocol and the PEM files, under librdkafka's names.
	Properties map[string]string
	Login      *login
}

type login struct{ Mechanism, User, Secret string }

func (l login) mechanism() sasl.Mechanism {
	switch l.Mechanism {
	case "PLAIN":
		return plain.Auth{User: l.User, Pass: l.Secret}.AsMechanism()
	case "SCRAM-SHA-256":
		return scram.Auth{User: l.User, Pass: l.Secret}.AsSha256Mechanism()
	case "SCRAM-SHA-512":
		return scram.Auth{User: l.User, Pass: l.Secret}.AsSha512Mechanism()
	case "OAUTHBEARER":
		return oauth.Auth{Token: l.Secret}.AsMechanism()
	}
	panic("no such mechanism: " + l.Mechanism)
}

func (a attempt) tlsConfig() *tls.Config {
	authorities, err := os.ReadFile(a.Properties["ssl.ca.location"])
	driver.Must(err)
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AppendCertsFromPEM(authorities)
	if key, has := a.Properties["ssl.key.location"]; has {
		pair, err := tls.LoadX509KeyPair(a.Properties["ssl.certificate.location"], key)
		driver.Must(err)
		config.Certificates = []tls.Certificate{pair}
	}
	return config
}

func (a attempt) run() (outcome string, err error) {
	options := []kgo.Opt{
		kgo.SeedBrokers(a.Address),
		kgo.AllowAutoTopicCreation(),
		kgo.DisableIdempotentWrite(),
		kgo.MetadataMinAge(100 * time.Millisecond),
		kgo.UnknownTopicRetries(-1),
	}
	if strings.HasSuffix(a.Properties["security.protocol"], "SSL") {
		options = append(options, kgo.DialTLSConfig(a.tlsConfig()))
	}
	if a.Login != nil {
		options = append(options, kgo.SASL(a.Login.mechanism()))
	}
	client, err := kgo.NewClient(options...)
	driver.Must(err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()

	if err := client.Ping(ctx); err != nil {
		var failed *net.OpError
		if ctx.Err() != nil || errors.As(err, &failed) && failed.Op == "dial" {
			return "failed", err
		}
		return "refused", err
	}
	written, err := client.ProduceSync(ctx, &kgo.Record{Topic: a.Topic, Value: []byte(a.Value)}).First()
	if errors.Is(err, kerr.TopicAuthorizationFailed) {
		return "denied", err
	} else if err != nil {
		return "failed", err
	}
	start := kgo.NewOffset().At(written.Offset)
	client.AddConsumePartitions(map[string]map[int32]kgo.Offset{a.Topic: {written.Partition: start}})
	fetches := client.PollRecords(ctx, 1)
	if read := fetches.Records(); len(read) == 0 || string(read[0].Value) != a.Value {
		return "failed", fmt.Errorf("it did not read back what it wrote: %v", fetches.Err())
	}
	return "served", nil
}

func main() {
	for jobs := json.NewDecoder(os.Stdin); jobs.More(); {
		var a attempt
		driver.Must(jobs.Decode(&a))
		outcome, err := a.run()
		driver.Say(map[string]string{"outcome": outcome, "detail": fmt.Sprint(err)})
	}
}
