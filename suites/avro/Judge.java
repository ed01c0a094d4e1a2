import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;

import org.apache.avro.AvroRuntimeException;
import org.apache.avro.Conversions;
import org.apache.avro.Schema;
import org.apache.avro.SchemaCompatibility;
import org.apache.avro.TestSchemaCompatibility;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.generic.GenericEnumSymbol;
import org.apache.avro.generic.GenericFixed;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.io.Encoder;
import org.apache.avro.io.EncoderFactory;
import org.apache.avro.util.RandomData;
import org.junit.jupiter.params.provider.Arguments;

import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.lang.reflect.Method;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** Says what Apache Avro makes of schemas and values: a line of JSON for each that it is asked. */
final class Judge {
    private static final ObjectMapper JSON = new ObjectMapper();

    /** Avro's tests of these kinds each have a table of readers and writers. */
    private static final List<String> TABLES =
            List.of(
                    "FixedSizeMismatch",
                    "MissingEnumSymbols",
                    "MissingUnionBranch",
                    "NameMismatch",
                    "ReaderFieldMissingDefaultValue",
                    "TypeMismatch");

    private Judge() {}

    public static void main(String[] arguments) throws IOException, ReflectiveOperationException {
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = input.readLine()) != null; ) {
            JsonNode question = JSON.readTree(line);
            Object answer =
                    switch (question.get("ask").asText()) {
                        case "cases" -> cases();
                        case "verdict" -> verdict(question);
                        case "samples" -> samples(question);
                        case "decimal" -> decimal(question);
                        default -> throw new IllegalArgumentException(line);
                    };
            System.out.println(JSON.writeValueAsString(answer));
        }
    }

    private static Schema schema(JsonNode question, String key) {
        return new Schema.Parser().parse(question.get(key).asText());
    }

    /** The readers and writers in the tables of Avro's own tests. */
    private static List<List<String>> cases() throws ReflectiveOperationException {
        var cases = new ArrayList<List<String>>();
        List<?> compatible = TestSchemaCompatibility.COMPATIBLE_READER_WRITER_TEST_CASES;
        for (Object pair : compatible) {
            cases.add(List.of(call(pair, "getReader"), call(pair, "getWriter")));
        }
        for (String table : TABLES) {
            Class<?> test = Class.forName(TestSchemaCompatibility.class.getName() + table);
            for (Object row : ((Stream<?>) test.getMethod("data").invoke(null)).toList()) {
                Object[] cells = ((Arguments) row).get();
                cases.add(List.of(cells[0].toString(), cells[1].toString()));
            }
        }
        return cases;
    }

    private static String call(Object target, String name) throws ReflectiveOperationException {
        Method getter = target.getClass().getMethod(name);
        getter.setAccessible(true);
        return getter.invoke(target).toString();
    }

    private static Map<String, Object> verdict(JsonNode question) {
        Schema reader = schema(question, "schema");
        Schema writer = schema(question, "writer");
        List<?> refusals;
        try {
            var verdict = SchemaCompatibility.checkReaderWriterCompatibility(reader, writer);
            refusals = verdict.getResult().getIncompatibilities();
        } catch (AvroRuntimeException ambiguousAlias) {
            refusals = List.of(ambiguousAlias);
        }
        var told = refusals.stream().map(Object::toString).toList();
        return Map.of("canonical", reader.toString(), "refusals", told);
    }

    /** Random values, each as a payload, as Avro's JSON and as JSON with plain unions. */
    private static Map<String, Object> samples(JsonNode question) throws IOException {
        Schema schema = schema(question, "schema");
        var payloads = new ArrayList<byte[]>();
        var wrapped = new ArrayList<JsonNode>();
        var plain = new ArrayList<Object>();
        for (Object value : new RandomData(schema, 3, question.get("seed").asLong())) {
            payloads.add(payload(schema, value));
            var json = new ByteArrayOutputStream();
            write(schema, value, EncoderFactory.get().jsonEncoder(schema, json));
            wrapped.add(JSON.readTree(json.toByteArray()));
            plain.add(plain(value));
        }
        return Map.of("payloads", payloads, "wrapped", wrapped, "plain", plain);
    }

    private static byte[] decimal(JsonNode question) throws IOException {
        Schema schema = schema(question, "schema");
        var number = new BigDecimal(question.get("number").asText());
        var conversion = new Conversions.DecimalConversion();
        return payload(
                schema,
                Conversions.convertToRawType(number, schema, schema.getLogicalType(), conversion));
    }

    private static byte[] payload(Schema schema, Object value) throws IOException {
        var bytes = new ByteArrayOutputStream();
        write(schema, value, EncoderFactory.get().binaryEncoder(bytes, null));
        return bytes.toByteArray();
    }

    private static void write(Schema schema, Object value, Encoder encoder) throws IOException {
        new GenericDatumWriter<Object>(schema).write(value, encoder);
        encoder.flush();
    }

    private static Object plain(Object value) {
        var object = new LinkedHashMap<String, Object>();
        if (value instanceof GenericRecord record) {
            for (Schema.Field field : record.getSchema().getFields()) {
                object.put(field.name(), plain(record.get(field.pos())));
            }
            return object;
        } else if (value instanceof Map<?, ?> map) {
            map.forEach((key, entry) -> object.put(key.toString(), plain(entry)));
            return object;
        } else if (value instanceof Collection<?> items) {
            return items.stream().map(Judge::plain).toList();
        } else if (value instanceof GenericFixed fixed) {
            return plain(ByteBuffer.wrap(fixed.bytes()));
        } else if (value instanceof ByteBuffer bytes) {
            return StandardCharsets.ISO_8859_1.decode(bytes.duplicate()).toString();
        }
        boolean isText = value instanceof CharSequence || value instanceof GenericEnumSymbol;
        return isText ? value.toString() : value;
    }
}
