import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;

import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerConfig;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.RebalanceInProgressException;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;

/**
 * An application on Kafka's own client that is given the settings of docs/applications.md.
 *
 * <p>Its jobs and answers are described in crates/xtask/src/suites/ecosystem/applications.
 */
public final class Application {
    private static final ObjectMapper JSON = new ObjectMapper();
    private static final BufferedReader INPUT =
            new BufferedReader(new InputStreamReader(System.in, UTF_8));
    private static final Duration POLL = Duration.ofMillis(50);

    private final JsonNode job;
    private final String topic;

    private Application(JsonNode job) {
        this.job = job;
        this.topic = job.get("topic").asText();
    }

    public static void main(String[] arguments) throws Exception {
        var job = JSON.readTree(INPUT.readLine());
        var application = new Application(job);
        switch (job.get("task").asText()) {
            case "write" -> application.write();
            case "consume" -> application.consume();
            case "dawdle" -> application.dawdle();
            default -> throw new IllegalArgumentException("unknown task in " + job);
        }
    }

    /** The client itself would pass over a name that it does not know. */
    private Map<String, Object> settings(String role, Set<String> known) {
        var settings = new HashMap<String, Object>();
        settings.put("bootstrap.servers", job.get("bootstrap").asText());
        for (var setting : job.get(role)) {
            var parts = setting.asText().split("=", 2);
            if (!known.contains(parts[0])) {
                throw new IllegalArgumentException("a " + role + " has no " + parts[0]);
            }
            settings.put(parts[0], parts[1]);
        }
        return settings;
    }

    private Producer<byte[], byte[]> producer() {
        var settings = settings("producer", ProducerConfig.configNames());
        return new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer());
    }

    private Consumer<byte[], byte[]> consumer() {
        var settings = settings("consumer", ConsumerConfig.configNames());
        settings.put("group.id", job.get("group").asText());
        var bytes = new ByteArrayDeserializer();
        return new KafkaConsumer<>(settings, bytes, bytes);
    }

    private void write() throws IOException {
        try (var producer = producer()) {
            int sent = 0;
            for (String line; (line = INPUT.readLine()) != null; ) {
                var order = JSON.readTree(line);
                var value = order.get("value").asText().getBytes(UTF_8);
                var verdict = order.get("verdict").textValue();
                if (verdict != null) {
                    if (sent == 0) {
                        producer.initTransactions();
                    }
                    producer.beginTransaction();
                }
                for (int left = order.get("times").asInt(); left > 0; left--) {
                    var key = Integer.toString(sent++).getBytes(UTF_8);
                    producer.send(new ProducerRecord<>(topic, key, value), Application::report);
                    say("accepted");
                }
                if ("commit".equals(verdict)) {
                    producer.commitTransaction();
                } else if ("abort".equals(verdict)) {
                    producer.flush();
                    producer.abortTransaction();
                }
            }
        }
    }

    private static void report(RecordMetadata stored, Exception failure) {
        say(failure == null ? "acknowledged" : Map.of("failed", failure.toString()));
    }

    private void consume() throws ExecutionException, InterruptedException {
        var dismissal = CompletableFuture.supplyAsync(() -> INPUT.lines().count());
        try (var producer = producer();
                var consumer = consumer()) {
            consumer.subscribe(List.of(topic), new Reporter());
            var handled = new ArrayList<ConsumerRecord<byte[], byte[]>>();
            var isCommitted = true;
            while (!dismissal.isDone()) {
                for (var record : consumer.poll(POLL)) {
                    isCommitted = false;
                    try {
                        handle(record);
                        handled.add(record);
                    } catch (IllegalArgumentException reason) {
                        bury(producer, record, reason);
                    }
                }
                isCommitted = isCommitted || commit(consumer);
                if (isCommitted) {
                    handled.forEach(record -> say(Map.of("committed", describe(record))));
                    handled.clear();
                }
            }
        }
    }

    private static void handle(ConsumerRecord<byte[], byte[]> record) {
        if ("poison".equals(text(record.value()))) {
            throw new IllegalArgumentException("it is poison");
        }
    }

    /** Returns once the dead letter is acknowledged. */
    private static void bury(
            Producer<byte[], byte[]> producer,
            ConsumerRecord<byte[], byte[]> record,
            Exception reason)
            throws ExecutionException, InterruptedException {
        var origin = record.topic() + "/" + record.partition() + "/" + record.offset();
        var letter = new ProducerRecord<>(record.topic() + ".dead", record.key(), record.value());
        record.headers().forEach(letter.headers()::add);
        letter.headers().add("origin", origin.getBytes(UTF_8));
        letter.headers().add("reason", reason.getMessage().getBytes(UTF_8));
        producer.send(letter).get();
    }

    /** A member of a classic group cannot commit until its next poll has ended a rebalance. */
    private static boolean commit(Consumer<?, ?> consumer) {
        try {
            consumer.commitSync();
            return true;
        } catch (RebalanceInProgressException later) {
            return false;
        }
    }

    private void dawdle() throws InterruptedException {
        try (var consumer = consumer()) {
            consumer.subscribe(List.of(topic));
            for (int left = job.get("count").asInt(); left > 0; ) {
                int count = consumer.poll(POLL).count();
                Thread.sleep(10L * count);
                left -= count;
            }
            consumer.metrics()
                    .forEach(
                            (name, metric) -> {
                                if (name.group().equals("consumer-metrics")
                                        && name.name().equals("incoming-byte-total")) {
                                    say(((Number) metric.metricValue()).longValue());
                                }
                            });
        }
    }

    private static final class Reporter implements ConsumerRebalanceListener {
        @Override
        public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
            report("assigned", partitions);
        }

        @Override
        public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
            report("revoked", partitions);
        }

        private static void report(String change, Collection<TopicPartition> partitions) {
            partitions.forEach(it -> say(Map.of(change, List.of(it.topic(), it.partition()))));
        }
    }

    private static JsonNode describe(ConsumerRecord<byte[], byte[]> record) {
        var description =
                JSON.createObjectNode()
                        .put("topic", record.topic())
                        .put("partition", record.partition())
                        .put("offset", record.offset())
                        .put("timestamp", record.timestamp())
                        .put("key", text(record.key()))
                        .put("value", text(record.value()));
        var headers = description.putArray("headers");
        record.headers().forEach(it -> headers.addArray().add(it.key()).add(text(it.value())));
        return description;
    }

    private static String text(byte[] bytes) {
        return bytes == null ? null : new String(bytes, UTF_8);
    }

    private static void say(Object message) {
        System.out.println(JSON.<JsonNode>valueToTree(message));
    }
}
