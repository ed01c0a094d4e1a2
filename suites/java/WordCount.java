import static java.nio.charset.StandardCharsets.UTF_8;

import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.errors.StreamsUncaughtExceptionHandler.StreamThreadExceptionResponse;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.processor.api.ContextualFixedKeyProcessor;
import org.apache.kafka.streams.processor.api.FixedKeyRecord;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.util.Properties;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;

/**
 * A Kafka Streams application that repartitions words and counts them in RocksDB, exactly once.
 *
 * <p>Its arguments are the brokers, the input and output topics, the instance's name and its state
 * directory. After the line {@code "stall"} on standard input it writes one more count, prints that
 * count's mark, and leaves its transaction open until {@code "resume"}. It ends with its input.
 */
public final class WordCount {
    private final String name;
    private final AtomicLong written = new AtomicLong();
    private final AtomicBoolean isToStall = new AtomicBoolean();
    private final Semaphore resumption = new Semaphore(0);

    private WordCount(String name) {
        this.name = name;
    }

    public static void main(String[] arguments) throws IOException {
        var application = new WordCount(arguments[3]);
        var topology = application.topology(arguments[1], arguments[2]);
        try (var streams = new KafkaStreams(topology, settings(arguments[0], arguments[4]))) {
            // A new thread would hide what the cluster did to this one.
            streams.setUncaughtExceptionHandler(
                    failure -> {
                        failure.printStackTrace();
                        Runtime.getRuntime().halt(1);
                        return StreamThreadExceptionResponse.SHUTDOWN_CLIENT;
                    });
            streams.start();
            application.obey(new BufferedReader(new InputStreamReader(System.in, UTF_8)));
        }
    }

    private static Properties settings(String brokers, String stateDirectory) {
        var settings = new Properties();
        settings.put(StreamsConfig.APPLICATION_ID_CONFIG, "word-count");
        settings.put(StreamsConfig.BOOTSTRAP_SERVERS_CONFIG, brokers);
        settings.put(StreamsConfig.PROCESSING_GUARANTEE_CONFIG, StreamsConfig.EXACTLY_ONCE_V2);
        settings.put(StreamsConfig.REPLICATION_FACTOR_CONFIG, 3);
        settings.put(StreamsConfig.STATE_DIR_CONFIG, stateDirectory);
        settings.put(StreamsConfig.DEFAULT_KEY_SERDE_CLASS_CONFIG, Serdes.StringSerde.class);
        settings.put(StreamsConfig.DEFAULT_VALUE_SERDE_CLASS_CONFIG, Serdes.StringSerde.class);
        // With no cache, every word gives a count.
        settings.put(StreamsConfig.STATESTORE_CACHE_MAX_BYTES_CONFIG, 0);
        settings.put(StreamsConfig.consumerPrefix("session.timeout.ms"), 6000);
        settings.put(StreamsConfig.consumerPrefix("heartbeat.interval.ms"), 500);
        return settings;
    }

    private Topology topology(String input, String output) {
        var builder = new StreamsBuilder();
        builder.<String, String>stream(input)
                .groupBy((key, word) -> word)
                .count(Materialized.as("totals"))
                .toStream()
                .processValues(Marker::new)
                .to(output);
        return builder.build();
    }

    private void obey(BufferedReader orders) throws IOException {
        for (String order; (order = orders.readLine()) != null; ) {
            switch (order) {
                case "\"stall\"" -> isToStall.set(true);
                case "\"resume\"" -> resumption.release();
                default -> throw new IllegalArgumentException("unknown order " + order);
            }
        }
    }

    /** Gives each count a header that names the instance, and that no other attempt has. */
    private final class Marker extends ContextualFixedKeyProcessor<String, Long, String> {
        @Override
        public void process(FixedKeyRecord<String, Long> count) {
            var mark = name + "/" + written.incrementAndGet();
            var text = count.withValue(count.value().toString());
            text.headers().add("mark", mark.getBytes(UTF_8));
            context().forward(text);
            if (isToStall.getAndSet(false)) {
                System.out.println('"' + mark + '"');
                resumption.acquireUninterruptibly();
            }
        }
    }
}
