// Command registry checks the schema registry with franz-go's pkg/sr.
//
// Its arguments are a broker, the registry's URL, and an empty topic.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"reflect"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
)

const guidHeader = "__value_schema_id"

type address struct {
	City string `json:"city"`
}

type oldOrder struct {
	Item    string  `json:"item"`
	Address address `json:"address"`
}

type newOrder struct {
	oldOrder
	Note string `json:"note"`
}

// format has an address, and three orders that refer to it: a first, one that may follow that, and
// one that may not.
type format struct {
	kind                         sr.SchemaType
	importName, address, pattern string
	first, second, conflicting   string
}

var jsonFormat = format{
	kind:        sr.TypeJSON,
	importName:  "address.json",
	address:     `{"type":"object","properties":{"city":{"type":"string"}}}`,
	pattern:     `{"type":"object","additionalProperties":false,"properties":{"address":{"$ref":"address.json"},%s}}`,
	first:       `"item":{"type":"string"}`,
	second:      `"item":{"type":"string"},"note":{"type":"string"}`,
	conflicting: `"item":{"type":"boolean"},"note":{"type":"string"}`,
}

var avroFormat = format{
	kind:        sr.TypeAvro,
	importName:  "Address",
	address:     `{"type":"record","name":"Address","fields":[{"name":"city","type":"string"}]}`,
	pattern:     `{"type":"record","name":"Order","fields":[{"name":"address","type":"Address"},%s]}`,
	first:       `{"name":"item","type":"string"}`,
	second:      `{"name":"item","type":"string"},{"name":"note","type":"string","default":""}`,
	conflicting: `{"name":"item","type":"boolean"}`,
}

var protobufFormat = format{
	kind:        sr.TypeProtobuf,
	importName:  "address.proto",
	address:     `syntax = "proto3"; message Address { string city = 1; }`,
	pattern:     `syntax = "proto3"; import "address.proto"; message Order { Address address = 1; %s }`,
	first:       `string item = 2;`,
	second:      `string item = 2; string note = 3;`,
	conflicting: `bool item = 2;`,
}

func main() {
	log.SetFlags(log.Lshortfile)
	ctx, topic := context.Background(), os.Args[3]
	registry := must(sr.NewClient(sr.URLs(os.Args[2])))
	kafka := must(kgo.NewClient(kgo.SeedBrokers(os.Args[1]), kgo.DefaultProduceTopic(topic), kgo.ConsumeTopics(topic)))
	defer kafka.Close()

	evolve(ctx, registry, "go-avro", avroFormat)
	evolve(ctx, registry, "go-protobuf", protobufFormat)
	first, second := evolve(ctx, registry, topic+"-value", jsonFormat)
	exchange(ctx, registry, kafka, first, second)
	importAndDelete(sr.InContext(ctx, "imported"), registry)
	fmt.Println("passed")
}

func evolve(ctx context.Context, registry *sr.Client, subject string, f format) (first, second sr.SubjectSchema) {
	part := must(registry.CreateSchema(ctx, subject+"/address", sr.Schema{Type: f.kind, Schema: f.address}))
	order := func(fields string) sr.Schema {
		references := []sr.SchemaReference{{Name: f.importName, Subject: part.Subject, Version: part.Version}}
		return sr.Schema{Type: f.kind, Schema: fmt.Sprintf(f.pattern, fields), References: references}
	}
	first = must(registry.CreateSchema(ctx, subject, order(f.first)))
	expect(must(registry.CheckCompatibility(ctx, subject, -1, order(f.second))).Is, true)
	second = must(registry.CreateSchema(ctx, subject, order(f.second)))

	verdict := must(registry.CheckCompatibility(sr.WithParams(ctx, sr.Verbose), subject, -2, order(f.conflicting)))
	expect([]bool{verdict.Is, len(verdict.Messages) > 0}, []bool{false, true})
	_, err := registry.CreateSchema(ctx, subject, order(f.conflicting))
	expect(cause(err), sr.ErrIncompatibleSchema)
	expect(must(registry.Schemas(ctx, subject)), []sr.SubjectSchema{first, second})
	expect(must(registry.LookupSchema(ctx, subject, order(f.first))), first)
	expect(must(registry.SchemaTextByID(ctx, second.ID)), second.Schema.Schema)
	expect(len(must(registry.SchemaReferences(ctx, part.Subject, 1))), 2)
	expect(cause(registry.DeleteSchema(ctx, part.Subject, 1, sr.SoftDelete)), sr.ErrReferenceExists)
	return first, second
}

// exchange has a consumer that knows only the first order read what producers of both have written.
func exchange(ctx context.Context, registry *sr.Client, kafka *kgo.Client, first, second sr.SubjectSchema) {
	var producer, consumer sr.Serde
	var header sr.ConfluentHeader
	producer.Register(first.ID, oldOrder{}, sr.EncodeFn(json.Marshal))
	producer.Register(second.ID, newOrder{}, sr.EncodeFn(json.Marshal))
	old := oldOrder{"tea", address{"Oslo"}}
	next := newOrder{old, "no milk"}
	named := kgo.RecordHeader{Key: guidHeader, Value: must(header.AppendEncodeGUID(nil, second.GUID, nil))}
	expect(kafka.ProduceSync(ctx,
		kgo.SliceRecord(producer.MustEncode(old)),
		kgo.SliceRecord(producer.MustEncode(next)),
		&kgo.Record{Value: must(json.Marshal(next)), Headers: []kgo.RecordHeader{named}},
	).FirstErr(), nil)

	var writers []string
	for len(writers) < 3 {
		fetches := kafka.PollFetches(ctx)
		expect(fetches.Err(), nil)
		for _, record := range fetches.Records() {
			framed := record.Value
			if len(record.Headers) > 0 {
				guid, _, err := header.DecodeGUID(record.Headers[0].Value)
				id := must(registry.SchemaIDsByGUID(ctx, must(guid, err)))[0].ID
				expect(must(registry.SchemaByGUID(ctx, guid)).ID, id)
				framed = append(must(header.AppendEncode(nil, id, nil)), record.Value...)
			}
			id, _, err := consumer.DecodeID(framed)
			writers = append(writers, must(registry.SchemaByID(ctx, must(id, err))).Schema)
			consumer.Register(id, oldOrder{}, sr.DecodeFn(json.Unmarshal))
			expect(must(consumer.DecodeNew(framed)), &old)
		}
	}
	expect(writers, []string{first.Schema.Schema, second.Schema.Schema, second.Schema.Schema})
}

// importAndDelete works in a context of its own, which it leaves as it found it.
func importAndDelete(ctx context.Context, registry *sr.Client) {
	expect(registry.SetMode(ctx, sr.ModeImport)[0].Err, nil)
	expect(registry.Mode(ctx)[0].Mode, sr.ModeImport)
	imported := must(registry.CreateSchemaWithIDAndVersion(ctx, "s", sr.Schema{Schema: `"int"`}, 500, 7))
	expect([]any{imported.Subject, imported.ID, imported.Version}, []any{":.imported:s", 500, 7})
	expect(registry.ResetMode(ctx)[0].Err, nil)
	expect(registry.SetCompatibility(ctx, sr.SetCompatibility{Level: sr.CompatNone}, "s")[0].Level, sr.CompatNone)
	expect(must(registry.CreateSchema(ctx, "s", sr.Schema{Schema: `"string"`})).ID, 501)
	expect(registry.ResetCompatibility(ctx, "s")[0].Level, sr.CompatNone)
	expect(cause(registry.Compatibility(ctx, "s")[0].Err), sr.ErrSubjectLevelCompatibilityNotConfigured)
	expect(len(must(registry.AllSchemas(sr.WithParams(ctx, sr.LatestOnly)))), 1)
	expect(must(registry.Subjects(ctx)), []string{":.imported:s"})

	expect(cause(registry.DeleteContext(ctx, ".imported")), sr.ErrContextNotEmpty)
	_, err := registry.DeleteSubject(ctx, "s", sr.HardDelete)
	expect(cause(err), sr.ErrSubjectNotSoftDeleted)
	for _, how := range []sr.DeleteHow{sr.SoftDelete, sr.HardDelete} {
		expect(must(registry.DeleteSubject(ctx, "s", how)), []int{7, 8})
	}
	expect(registry.DeleteContext(ctx, ".imported"), nil)
	expect(must(registry.Contexts(ctx)), []string{"."})
}

// cause gives the library's name for a refusal by the registry, or else err itself.
func cause(err error) error {
	if refusal, ok := errors.AsType[*sr.ResponseError](err); ok {
		return refusal.SchemaError()
	}
	return err
}

func must[T any](value T, err error) T {
	if err != nil {
		fail(err.Error())
	}
	return value
}

func expect(found, expected any) {
	if !reflect.DeepEqual(found, expected) {
		fail(fmt.Sprintf("found %+v and expected %+v", found, expected))
	}
}

// fail names the line that called must or expect.
func fail(message string) {
	_ = log.Output(3, message)
	os.Exit(1)
}
