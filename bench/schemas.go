package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// A schema says that a topic's values are encoded as a registry's serializers do.
type schema struct {
	Format   string `json:"format"`   // a key of formats
	Registry string `json:"registry"` // its URL
}

// A format has the one schema of the payloads, and encodes them under it.
type format struct {
	text   string
	encode func(out []byte, events []event) []byte
}

var formats = map[string]format{
	"AVRO": {`{"type": "record", "name": "Events", "fields": [
		{"name": "due", "type": "string"},
		{"name": "events", "type": {"type": "array", "items": {
			"type": "record", "name": "Event", "fields": [
				{"name": "id", "type": "string"}, {"name": "user", "type": "long"},
				{"name": "action", "type": "string"}, {"name": "country", "type": "string"},
				{"name": "device", "type": "string"}, {"name": "price", "type": "double"}]}}}]}`,
		encodeAvro},
	"PROTOBUF": {`syntax = "proto3";
		message Events { string due = 1; repeated Event events = 2; }
		message Event {
			string id = 1; int64 user = 2; string action = 3; string country = 4; string device = 5;
			double price = 6;
		}`,
		encodeProtobuf},
	"JSON": {`{"type": "object", "required": ["due", "events"], "additionalProperties": false,
		"properties": {"due": {"type": "string"}, "events": {"type": "array", "items": {
			"type": "object", "additionalProperties": false,
			"required": ["id", "user", "action", "country", "device", "price"],
			"properties": {
				"id": {"type": "string"}, "user": {"type": "integer"}, "action": {"type": "string"},
				"country": {"type": "string"}, "device": {"type": "string"},
				"price": {"type": "number"}}}}}}`,
		encodeJSON},
}

func encodeAvro(out []byte, events []event) []byte {
	text := func(s string) { out = append(binary.AppendVarint(out, int64(len(s))), s...) }
	text(blankStamp)
	out = binary.AppendVarint(out, int64(len(events)))
	for _, e := range events {
		text(e.id)
		out = binary.AppendVarint(out, int64(e.user))
		text(e.action)
		text(e.country)
		text(e.device)
		out = binary.LittleEndian.AppendUint64(out, math.Float64bits(e.price))
	}
	return append(out, 0)
}

func encodeProtobuf(out []byte, events []event) []byte {
	const varint, fixed64, delimited = 0, 1, 2
	run := func(out []byte, field byte, s string) []byte {
		return append(binary.AppendUvarint(append(out, field<<3|delimited), uint64(len(s))), s...)
	}
	// The 0 selects the schema's first message.
	out = run(append(out, 0), 1, blankStamp)
	for _, e := range events {
		one := binary.AppendUvarint(append(run(nil, 1, e.id), 2<<3|varint), uint64(e.user))
		one = run(run(run(one, 3, e.action), 4, e.country), 5, e.device)
		one = binary.LittleEndian.AppendUint64(append(one, 6<<3|fixed64), math.Float64bits(e.price))
		out = run(out, 2, string(one))
	}
	return out
}

func encodeJSON(out []byte, events []event) []byte {
	out = append(out, opening...)
	for _, e := range events {
		out = e.appendJSON(out)
	}
	return append(bytes.TrimSuffix(out, []byte(",")), "]}"...)
}

// payloads makes the topic's values. With a schema, it registers that, and a value has as many
// events as it takes to reach size bytes.
func (t topic) payloads(ctx context.Context, c cluster, size int) ([][]byte, error) {
	s := t.Schema
	if s == nil {
		return newPayloads(distinctPayloads, size), nil
	}
	id, err := s.register(t.Name + "-value")
	if err != nil {
		return nil, err
	}
	next := newEvents()
	payloads := make([][]byte, distinctPayloads)
	for n := range payloads {
		for events := []event{next()}; len(payloads[n]) < size; events = append(events, next()) {
			payloads[n] = formats[s.Format].encode(binary.BigEndian.AppendUint32([]byte{0}, id), events)
		}
	}
	return payloads, t.checkValidation(ctx, c, payloads[0])
}

func (s schema) register(subject string) (id uint32, err error) {
	body, err := json.Marshal(map[string]string{"schemaType": s.Format, "schema": formats[s.Format].text})
	if err != nil {
		return 0, err
	}
	url := s.Registry + "/subjects/" + subject + "/versions"
	response, err := http.Post(url, "application/json", bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	var answer struct {
		ID      uint32
		Message string
	}
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil || answer.ID == 0 {
		return 0, errors.Join(fmt.Errorf("registering %s: %s", subject, answer.Message), err)
	}
	return answer.ID, nil
}

// checkValidation fails unless the topic refuses what its settings say that it must, since a
// validation that does nothing would measure well.
func (t topic) checkValidation(ctx context.Context, c cluster, sound []byte) error {
	level := t.Settings["klamm.validate.value"]
	if level == nil {
		return nil
	}
	bad := map[string][]byte{"id": sound[1:], "full": sound[:len(sound)-1]}[*level]
	if bad == nil {
		return nil
	}
	client, err := c.connect()
	if err != nil {
		return err
	}
	defer client.Close()
	err = client.ProduceSync(ctx, &kgo.Record{Topic: t.Name, Value: bad}).FirstErr()
	if !errors.Is(err, kerr.InvalidRecord) {
		return fmt.Errorf("a bad record was not refused as invalid: %v", err)
	}
	return nil
}
