import type { JavaSource } from './java-source.ts';

const WRITE: JavaSource = {
  type: 'Write',
  about: 'a write with its idempotency key',
  imports: ['java.util.Objects', 'java.util.UUID'],
  code: `
/** A request's body, and the one key that every attempt to send it carries. */
public record Write(String idempotencyKey, String json) {

    public Write {
        Objects.requireNonNull(idempotencyKey, "idempotencyKey");
        Objects.requireNonNull(json, "json");
    }

    /** A write with a new key. */
    public static Write of(String json) {
        return new Write(UUID.randomUUID().toString(), json);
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

const WRITE_QUEUE: JavaSource = {
  type: 'WriteQueue',
  about: 'writes that wait on disk, one file each',
  imports: [
    'com.fasterxml.jackson.core.JacksonException',
    'com.fasterxml.jackson.databind.ObjectMapper',
    'io.micrometer.core.instrument.Gauge',
    'io.micrometer.core.instrument.MeterRegistry',
    'java.io.IOException',
    'java.io.UncheckedIOException',
    'java.nio.channels.FileChannel',
    'java.nio.file.Files',
    'java.nio.file.Path',
    'java.nio.file.StandardCopyOption',
    'java.nio.file.StandardOpenOption',
    'java.nio.file.attribute.FileTime',
    'java.time.Duration',
    'java.time.Instant',
    'java.util.List',
    'java.util.UUID',
    'java.util.concurrent.Executors',
    'java.util.concurrent.ScheduledExecutorService',
    'java.util.concurrent.TimeUnit',
    'java.util.function.Function',
    'java.util.stream.Stream',
    'org.slf4j.Logger',
    'org.slf4j.LoggerFactory',
  ],
  code: `
/**
 * Writes that wait on disk, one file each. A file's folder is its state, and only delivery deletes it.
 * Those in in-doubt/ and refused/ are for a person: move one to pending/ to send it, or delete it.
 */
final class WriteQueue {

    enum Outcome { DELIVERED, NOT_SENT, TRY_LATER, IN_DOUBT, REFUSED }

    private static final Logger log = LoggerFactory.getLogger(WriteQueue.class);
    private static final ObjectMapper JSON = new ObjectMapper();
    private static final Duration LATER = Duration.ofMinutes(1);
    /** After any other outcome the dependency may be unwell, so the next write waits for the next round. */
    private static final List<Outcome> SETTLED = List.of(Outcome.DELIVERED, Outcome.REFUSED);

    private final String name;
    private final int maxWrites;
    private final Path drafts;
    private final Path pending;
    private final Path sending;
    private final Path inDoubt;
    private final Path refused;
    private final FileChannel lock;
    private final ScheduledExecutorService drainer;

    WriteQueue(String name, Path folder, int maxWrites, boolean idempotent, MeterRegistry meters) {
        this.name = name;
        this.maxWrites = maxWrites;
        try {
            drafts = Files.createDirectories(folder.resolve("drafts"));
            pending = Files.createDirectories(folder.resolve("pending"));
            sending = Files.createDirectories(folder.resolve("sending"));
            inDoubt = Files.createDirectories(folder.resolve("in-doubt"));
            refused = Files.createDirectories(folder.resolve("refused"));
            lock = FileChannel.open(folder.resolve("lock"), StandardOpenOption.CREATE, StandardOpenOption.WRITE);
            if (lock.tryLock() == null) {
                lock.close();
                throw new IllegalStateException(folder + " is in use by another process; give each its own");
            }
            for (Path interrupted : list(sending)) {
                move(interrupted, idempotent ? pending : inDoubt);
            }
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
        drainer = Executors.newSingleThreadScheduledExecutor(task -> new Thread(task, name + "-queue"));
        for (Path state : List.of(pending, inDoubt, refused)) {
            Gauge.builder("write.queue.writes", () -> list(state).size())
                    .tags("name", name, "state", state.getFileName().toString())
                    .register(meters);
        }
    }

    /** Returns once the write is on disk. */
    void add(Write write) {
        Path draft = drafts.resolve(System.currentTimeMillis() + "-" + UUID.randomUUID() + ".json");
        try {
            if (list(pending).size() >= maxWrites) {
                throw new IOException(pending + " is full");
            }
            Files.write(draft, JSON.writeValueAsBytes(write), StandardOpenOption.CREATE_NEW, StandardOpenOption.SYNC);
        } catch (IOException | UncheckedIOException error) {
            throw new DependencyUnavailableException(name, error);
        }
        try {
            move(draft, pending);
        } catch (IOException error) {
            throw new WriteInDoubtException(name, write, error);
        }
    }

    /** Sends the writes one at a time, oldest first, so they take at most one place in the bulkhead. */
    void drainWith(Function<Write, Outcome> sender) {
        drainer.scheduleWithFixedDelay(() -> drain(sender), 0, 1, TimeUnit.SECONDS);
    }

    /** Gives the write that is being sent time to finish. */
    void close() throws IOException, InterruptedException {
        drainer.shutdown();
        if (!drainer.awaitTermination(20, TimeUnit.SECONDS)) {
            drainer.shutdownNow();
        }
        lock.close();
    }

    private void drain(Function<Write, Outcome> sender) {
        try {
            for (Path file : list(pending)) {
                // A file's time is the earliest at which it may be sent.
                boolean isDue = !Files.getLastModifiedTime(file).toInstant().isAfter(Instant.now());
                if (drainer.isShutdown() || (isDue && !SETTLED.contains(send(file, sender)))) {
                    return;
                }
            }
        } catch (IOException | RuntimeException error) {
            log.error("The queue for {} could not be drained", name, error);
        }
    }

    private Outcome send(Path file, Function<Write, Outcome> sender) throws IOException {
        Write write;
        try {
            write = JSON.readValue(Files.readAllBytes(file), Write.class);
        } catch (JacksonException error) {
            log.error("{} is not a write", move(file, refused), error);
            return Outcome.REFUSED;
        }
        // After a crash, this shows which write may have been sent.
        Path claimed = move(file, sending);
        Outcome outcome = sender.apply(write);
        switch (outcome) {
            case DELIVERED -> Files.delete(claimed);
            case NOT_SENT -> move(claimed, pending);
            case TRY_LATER -> move(Files.setLastModifiedTime(claimed, FileTime.from(Instant.now().plus(LATER))), pending);
            case IN_DOUBT -> move(claimed, inDoubt);
            case REFUSED -> move(claimed, refused);
        }
        return outcome;
    }

    private static Path move(Path file, Path folder) throws IOException {
        Path moved = Files.move(file, folder.resolve(file.getFileName()), StandardCopyOption.ATOMIC_MOVE);
        // A rename survives a power cut only once its folder is flushed, which Windows has no way to do.
        if (folder.getFileSystem().supportedFileAttributeViews().contains("posix")) {
            try (FileChannel channel = FileChannel.open(folder)) {
                channel.force(true);
            }
        }
        return moved;
    }

    private static List<Path> list(Path folder) {
        try (Stream<Path> files = Files.list(folder)) {
            return files.sorted().toList();
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }
}`,
};

/** The classes that every dependency with a queue shares. */
export const QUEUE_CLASSES: readonly JavaSource[] = [WRITE, WRITE_IN_DOUBT, WRITE_QUEUE];
