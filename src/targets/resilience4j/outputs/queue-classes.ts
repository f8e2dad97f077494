import type { JavaSource } from './java-source.ts';
import { QUEUE_DRAIN } from './queue-drain-class.ts';
import { QUEUE_FOLDER } from './queue-folder-class.ts';

const WRITE: JavaSource = {
  type: 'Write',
  about: 'a write with its idempotency key and its ordering key',
  imports: ['com.fasterxml.jackson.annotation.JsonInclude', 'java.util.Objects', 'java.util.UUID'],
  code: `
/**
 * A request's body, and the idempotency key that every attempt to send it carries. A write waits behind the queued
 * writes that have its ordering key. If that key is null, it stays in order with every other write.
 */
@JsonInclude(JsonInclude.Include.NON_NULL)
public record Write(String idempotencyKey, String json, String orderingKey) {

    public Write {
        Objects.requireNonNull(idempotencyKey, "idempotencyKey");
        Objects.requireNonNull(json, "json");
    }

    public Write(String idempotencyKey, String json) {
        this(idempotencyKey, json, null);
    }

    /** A write with a new idempotency key. */
    public static Write of(String json) {
        return new Write(UUID.randomUUID().toString(), json);
    }

    /** This write, with a key for the thing that it changes, such as an order's id. */
    public Write orderedBy(String key) {
        return new Write(idempotencyKey, json, key);
    }

    /** This write, with an ordering key that no other write has. */
    public Write inAnyOrder() {
        return orderedBy(idempotencyKey);
    }
}`,
};

const WRITE_IN_DOUBT: JavaSource = {
  type: 'WriteInDoubtException',
  about: 'the error for a write that may have been applied',
  imports: [],
  code: `
/** A write failed after it may have been sent. Ask the dependency about its key before sending it again. */
public class WriteInDoubtException extends RuntimeException {

    private static final long serialVersionUID = 1L;

    private final String idempotencyKey;

    WriteInDoubtException(String dependency, Write write, Throwable cause) {
        super(dependency + " may or may not apply the write " + write.idempotencyKey(), cause);
        this.idempotencyKey = write.idempotencyKey();
    }

    public String getIdempotencyKey() {
        return idempotencyKey;
    }
}`,
};

const WEB_PAGE: JavaSource = {
  type: 'WebPageException',
  about: 'the error for a write that was answered with a web page',
  imports: ['java.util.regex.Pattern'],
  code: `
/** A JSON write was answered with a 2xx and a web page, such as a proxy's login or maintenance page. */
public class WebPageException extends RuntimeException {

    private static final long serialVersionUID = 1L;

    /** Sniffs the body, after any byte order mark, since some servers label even a plain "ok" as text/html. */
    private static final Pattern PAGE = Pattern.compile(
            "(\\\\x{FEFF}|\\\\xEF\\\\xBB\\\\xBF)?\\\\s*(<\\\\?xml[^>]*>\\\\s*)?(<!--|<(!doctype\\\\s+html"
                    + "|html|head|body|title|meta|script|style|iframe|main|center|div|h[1-6]|p)[\\\\s>])",
            Pattern.CASE_INSENSITIVE);

    private WebPageException() {
        super("The answer is a web page, which is no proof that the write was applied");
    }

    /** Returns the body of an answer, or throws if it is a web page. */
    static String check(String body) {
        if (PAGE.matcher(body).lookingAt()) {
            throw new WebPageException();
        }
        return body;
    }
}`,
};

const WRITE_QUEUE: JavaSource = {
  type: 'WriteQueue',
  about: 'writes that wait on disk until they can be sent',
  imports: [
    'com.fasterxml.jackson.databind.ObjectMapper',
    'io.micrometer.core.instrument.Gauge',
    'io.micrometer.core.instrument.MeterRegistry',
    'java.io.IOException',
    'java.io.UncheckedIOException',
    'java.nio.file.Path',
    'java.time.Duration',
    'java.util.List',
    'java.util.function.Function',
    'org.slf4j.Logger',
    'org.slf4j.LoggerFactory',
  ],
  code: `
/** Writes that wait on disk. {@link QueueFolder} stores them, and {@link QueueDrain} sends them. */
final class WriteQueue {

    private static final Logger log = LoggerFactory.getLogger(WriteQueue.class);
    private static final ObjectMapper JSON = new ObjectMapper();

    private final String name;
    private final int maxWrites;
    private final QueueFolder folder;
    private final QueueDrain drain;

    WriteQueue(String name, Path root, int maxWrites, boolean idempotent, Duration keyLifetime, MeterRegistry meters) {
        this.name = name;
        this.maxWrites = maxWrites;
        try {
            folder = new QueueFolder(root, idempotent);
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
        drain = new QueueDrain(name, folder, idempotent, keyLifetime);
        for (Path state : List.of(folder.pending, folder.inDoubt, folder.refused)) {
            Gauge.builder("write.queue.writes", () -> QueueFolder.list(state).size())
                    .tags("name", name, "state", state.getFileName().toString())
                    .register(meters);
        }
    }

    /**
     * Whether a write may be sent now, because no queued write must go before it.
     * This touches the disk only to mark a file in refused/ or in-doubt/ as overtaken, once for each file.
     */
    boolean admitLive(Write write) {
        String line = QueueFolder.lineFor(write.orderingKey());
        if (folder.waiting.stream().anyMatch(queued -> QueueFolder.isInLine(queued, line))) {
            return false;
        }
        try {
            folder.overtakeAll(line);
        } catch (IOException | UncheckedIOException error) {
            throw new DependencyUnavailableException(name, error);
        }
        return true;
    }

    void noteLiveSuccess() {
        drain.noteLiveSuccess();
    }

    /** Returns once the write is on disk. */
    void add(Write write, boolean mayBeApplied) {
        try {
            if (folder.waiting.size() >= maxWrites) {
                throw new IOException(folder.pending + " is full");
            }
            folder.add(JSON.writeValueAsBytes(write), QueueFolder.lineFor(write.orderingKey()), mayBeApplied);
        } catch (IOException error) {
            throw mayBeApplied
                    ? new WriteInDoubtException(name, write, error)
                    : new DependencyUnavailableException(name, error);
        } catch (UncheckedIOException error) {
            throw new WriteInDoubtException(name, write, error);
        }
        drain.noteNewWrite();
    }

    /** Starts sending the writes, one at a time, so they take at most one place in the bulkhead. */
    void drainWith(Function<Write, QueueDrain.Outcome> sender) {
        drain.start(content -> {
            try {
                Write write = JSON.readValue(content, Write.class);
                return write == null ? QueueDrain.Outcome.DAMAGED : sender.apply(write);
            } catch (IOException error) {
                log.error("A file in the queue for {} is not a write", name, error);
                return QueueDrain.Outcome.DAMAGED;
            }
        });
    }

    void close() throws IOException, InterruptedException {
        drain.stop();
        folder.close();
    }
}`,
};

/** The classes that every dependency with a queue shares. */
export const QUEUE_CLASSES: readonly JavaSource[] = [
  WRITE,
  WRITE_IN_DOUBT,
  WEB_PAGE,
  WRITE_QUEUE,
  QUEUE_FOLDER,
  QUEUE_DRAIN,
];
