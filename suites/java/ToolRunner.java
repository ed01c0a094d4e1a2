import com.fasterxml.jackson.databind.ObjectMapper;

import org.apache.kafka.common.utils.internals.Exit;

import java.io.BufferedReader;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.io.PrintStream;
import java.lang.reflect.InvocationTargetException;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;

/**
 * Calls the main classes of Kafka's tools one after another, which saves starting a JVM for each.
 *
 * <p>Each line of standard input is a {@link Call} as JSON, and is answered by an {@link Outcome}.
 * Their streams are bytes, with one character for each.
 */
public final class ToolRunner {
    /** A main class, its arguments and its standard input. */
    public record Call(String main, String[] arguments, String stdin) {}

    /** What a process that ran a call would have left behind. */
    public record Outcome(int status, String stdout, String stderr) {}

    /** Unwinds a tool that has asked to exit. */
    private static final class Exited extends Error {
        private static final long serialVersionUID = 1;
    }

    private final ByteArrayOutputStream stdout = new ByteArrayOutputStream();
    private final ByteArrayOutputStream stderr = new ByteArrayOutputStream();
    private final List<Runnable> shutdownHooks = new CopyOnWriteArrayList<>();
    private Outcome outcome;

    private ToolRunner() {}

    public static void main(String[] arguments) throws IOException, ReflectiveOperationException {
        var json = new ObjectMapper();
        var calls = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        var outcomes = printer(System.out);
        for (String line = calls.readLine(); line != null; line = calls.readLine()) {
            Outcome outcome = new ToolRunner().run(json.readValue(line, Call.class));
            outcomes.println(json.writeValueAsString(outcome));
        }
        // A tool that exits may leave threads running.
        System.exit(0);
    }

    private static PrintStream printer(OutputStream stream) {
        return new PrintStream(stream, true, StandardCharsets.UTF_8);
    }

    private Outcome run(Call call) throws ReflectiveOperationException {
        System.setIn(new ByteArrayInputStream(call.stdin().getBytes(StandardCharsets.ISO_8859_1)));
        System.setOut(printer(stdout));
        System.setErr(printer(stderr));
        Exit.setShutdownHookAdder((name, hook) -> shutdownHooks.add(hook));
        Exit.setExitProcedure(
                (status, message) -> {
                    end(status);
                    throw new Exited();
                });
        var main = Class.forName(call.main()).getMethod("main", String[].class);
        try {
            main.invoke(null, (Object) call.arguments());
            end(0);
        } catch (InvocationTargetException uncaught) {
            uncaught.getCause().printStackTrace();
            end(1);
        }
        return outcome;
    }

    /** Only the first end counts: what a tool does while it unwinds, a process never would. */
    private void end(int status) {
        if (outcome == null) {
            shutdownHooks.forEach(Runnable::run);
            outcome =
                    new Outcome(
                            status,
                            stdout.toString(StandardCharsets.ISO_8859_1),
                            stderr.toString(StandardCharsets.ISO_8859_1));
        }
    }
}
