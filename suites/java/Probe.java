import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;

import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.AuthenticationException;
import org.apache.kafka.common.errors.TopicAuthorizationException;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerToken;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerTokenCallback;
import org.apache.kafka.common.security.plain.PlainLoginModule;
import org.apache.kafka.common.security.scram.ScramLoginModule;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ExecutionException;

import javax.security.auth.callback.Callback;
import javax.security.auth.callback.UnsupportedCallbackException;
import javax.security.auth.login.AppConfigurationEntry;

/**
 * Tries the Java client's ways into a protected node. Its jobs and answers are described in
 * crates/xtask/src/suites/security/probes.rs.
 */
public final class Probe {
    private static final ObjectMapper JSON = new ObjectMapper();
    private static final Duration PATIENCE = Duration.ofSeconds(60);

    private Probe() {}

    public static void main(String[] arguments) throws IOException, InterruptedException {
        var jobs = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = jobs.readLine(); line != null; line = jobs.readLine()) {
            System.out.println(JSON.writeValueAsString(run(JSON.readTree(line))));
        }
    }

    private static Map<String, String> run(JsonNode attempt) throws InterruptedException {
        String topic = attempt.get("topic").asText();
        String value = attempt.get("value").asText();
        Map<String, Object> settings = configure(attempt);

        var producing = new HashMap<>(settings);
        producing.put("enable.idempotence", false);
        RecordMetadata written;
        var serializer = new StringSerializer();
        try (var producer = new KafkaProducer<>(producing, serializer, serializer)) {
            written = producer.send(new ProducerRecord<>(topic, value)).get();
        } catch (ExecutionException failure) {
            Throwable cause = failure.getCause();
            if (cause instanceof TopicAuthorizationException) {
                return answer("denied", cause);
            }
            return answer(cause instanceof AuthenticationException ? "refused" : "failed", cause);
        }

        settings.put("fetch.max.wait.ms", 10);
        var deserializer = new StringDeserializer();
        try (var consumer = new KafkaConsumer<>(settings, deserializer, deserializer)) {
            var partition = new TopicPartition(topic, written.partition());
            consumer.assign(List.of(partition));
            consumer.seek(partition, written.offset());
            var read = consumer.poll(PATIENCE).iterator();
            if (read.hasNext() && value.equals(read.next().value())) {
                return answer("served", "");
            }
            return answer("failed", "it did not read back what it wrote");
        }
    }

    private static Map<String, String> answer(String outcome, Object detail) {
        return Map.of("outcome", outcome, "detail", detail.toString());
    }

    private static Map<String, Object> configure(JsonNode attempt) {
        var settings = new HashMap<String, Object>();
        settings.put("bootstrap.servers", attempt.get("address").asText());
        for (var property : attempt.get("properties").properties()) {
            settings.put(property.getKey(), property.getValue().asText());
        }
        JsonNode login = attempt.get("login");
        if (login.isNull()) {
            return settings;
        }
        String mechanism = login.get("mechanism").asText();
        Class<?> module =
                mechanism.equals("PLAIN") ? PlainLoginModule.class : ScramLoginModule.class;
        if (mechanism.equals("OAUTHBEARER")) {
            module = OAuthBearerLoginModule.class;
            settings.put("sasl.login.callback.handler.class", GivenToken.class);
        }
        // A JSON string is quoted as JAAS wants it.
        String options = "username=" + login.get("user") + " password=" + login.get("secret");
        settings.put("sasl.mechanism", mechanism);
        settings.put("sasl.jaas.config", module.getName() + " required " + options + ";");
        return settings;
    }

    /** Sends the password as the token, unread, so that it is the broker that judges it. */
    public static final class GivenToken implements AuthenticateCallbackHandler {
        private String token;

        @Override
        public void configure(
                Map<String, ?> settings, String mechanism, List<AppConfigurationEntry> entries) {
            token = (String) entries.get(0).getOptions().get("password");
        }

        @Override
        public void handle(Callback[] callbacks) throws UnsupportedCallbackException {
            for (Callback callback : callbacks) {
                if (!(callback instanceof OAuthBearerTokenCallback wanted)) {
                    throw new UnsupportedCallbackException(callback);
                }
                long now = System.currentTimeMillis();
                wanted.token(new Token(token, Set.of(), now + 3_600_000, "probe", now));
            }
        }

        @Override
        public void close() {}
    }

    private record Token(
            String value,
            Set<String> scope,
            long lifetimeMs,
            String principalName,
            Long startTimeMs)
            implements OAuthBearerToken {}
}
