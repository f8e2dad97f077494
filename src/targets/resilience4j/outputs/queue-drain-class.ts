import type { JavaSource } from './java-source.ts';

/** The queue's policy: which write to send next, how long to wait, and when to give up on one. */
export const QUEUE_DRAIN: JavaSource = {
  type: 'QueueDrain',
  about: 'sends the queued writes in order, and backs off when they fail',
  imports: [
    'java.io.IOException',
    ...['Files', 'Path'].map((name) => `java.nio.file.${name}`),
    'java.time.Duration',
    ...['HashSet', 'Set'].map((name) => `java.util.${name}`),
    ...['ScheduledExecutorService', 'ScheduledThreadPoolExecutor', 'ThreadPoolExecutor', 'TimeUnit'].map(
      (name) => `java.util.concurrent.${name}`,
    ),
    'java.util.function.Function',
    'org.slf4j.Logger',
    'org.slf4j.LoggerFactory',
  ],
  code: `
/**
 * Sends queued writes one at a time, oldest first, on a thread of its own.
 *
 * <p>A refusal may mean a bad write or a broken upstream, so the drain tries the next write to find out. If that one
 * is delivered, the refused write is set aside. If it is refused too, both are kept and the drain backs off. Each
 * later pass goes one write further, so that several bad writes in a row can't block the queue for good.
 */
final class QueueDrain {

    /** What one attempt showed. After UNKNOWN the write may have been applied; CONFLICT is a 409; DAMAGED is a bad file. */
    enum Outcome { DELIVERED, NOT_SENT, TRY_LATER, REFUSED, CONFLICT, UNKNOWN, DAMAGED }

    private static final Logger log = LoggerFactory.getLogger(QueueDrain.class);
    private static final int FIRST_FAILURE_LIMIT = 2;
    private static final long MAX_RETRY_DELAY_SECONDS = 60;
    private static final long FIRST_DOUBT_PAUSE_SECONDS = 2;
    private static final long MAX_DOUBT_PAUSE_SECONDS = 3600;

    private final String dependency;
    private final QueueFolder folder;
    private final boolean idempotent;
    private final long retryForMs;
    private final ScheduledExecutorService thread;
    private volatile Function<byte[], Outcome> sender;
    private volatile boolean liveWriteSucceeded;
    /** A live write succeeded while the queue was empty, so the next backlog is a new incident. */
    private volatile boolean recovered;

    // Only the drain's thread uses the fields below. The two deadlines are in System.nanoTime().
    /** Nothing is sent before this. */
    private long pausedUntil = System.nanoTime();
    /** Failed writes are tried again at this time. Before it, a pass runs only for a new write. */
    private long retryAt = System.nanoTime();
    private long retryDelaySeconds = 1;
    private long doubtPauseSeconds = FIRST_DOUBT_PAUSE_SECONDS;
    /** A pass stops after this many failures in a row. */
    private int failureLimit = FIRST_FAILURE_LIMIT;
    private boolean reachedTheEnd = true;
    /** The lines whose first write waits for retryAt. */
    private final Set<String> heldLines = new HashSet<>();
    /** The writes that were refused in the latest pass, with no delivery since. */
    private Set<String> suspects = new HashSet<>();

    QueueDrain(String dependency, QueueFolder folder, boolean idempotent, Duration keyLifetime) {
        this.dependency = dependency;
        this.folder = folder;
        this.idempotent = idempotent;
        // The margin allows for the time that the first and the last attempt spend in flight.
        retryForMs = keyLifetime.toMillis() / 100 * 99;
        // The thread inherits no thread locals, or it could send every write with one caller's credentials.
        thread = new ScheduledThreadPoolExecutor(
                1, task -> new Thread(null, task, dependency + "-queue", 0, false), new ThreadPoolExecutor.DiscardPolicy());
    }

    void start(Function<byte[], Outcome> sender) {
        this.sender = sender;
        thread.scheduleWithFixedDelay(() -> run(false), 0, 1, TimeUnit.SECONDS);
    }

    void noteNewWrite() {
        if (sender != null) {
            thread.execute(() -> run(true));
        }
    }

    void noteLiveSuccess() {
        liveWriteSucceeded = true;
        if (folder.waiting.isEmpty()) {
            recovered = true;
        }
    }

    /** Gives the write that is being sent time to finish. */
    void stop() throws InterruptedException {
        thread.shutdown();
        if (!thread.awaitTermination(20, TimeUnit.SECONDS)) {
            thread.shutdownNow();
        }
    }

    private void run(boolean isForNewWrite) {
        try {
            if (!isForNewWrite) {
                folder.rescan();
            }
            if (recovered) {
                recovered = false;
                pausedUntil = retryAt = System.nanoTime();
                resetBackOff();
            }
            if (hasPassed(pausedUntil) && (hasPassed(retryAt) || (isForNewWrite && reachedTheEnd))) {
                passThenBackOff();
            }
        } catch (IOException | RuntimeException error) {
            log.error("The queue for {} could not be drained", dependency, error);
            pausedUntil = after(1);
        }
    }

    private void passThenBackOff() throws IOException {
        boolean isRetry = hasPassed(retryAt);
        if (isRetry) {
            heldLines.clear();
        }
        // If live writes succeed while the last few queued ones are refused, the upstream is not the problem.
        Set<String> onLastTry = liveWriteSucceeded && reachedTheEnd ? suspects : Set.of();
        while (pass(onLastTry)) {
            onLastTry = suspects;
        }
        liveWriteSucceeded = false;
        if (isRetry && !(suspects.isEmpty() && heldLines.isEmpty())) {
            retryAt = after(retryDelaySeconds);
            retryDelaySeconds = Math.min(retryDelaySeconds * 2, MAX_RETRY_DELAY_SECONDS);
        }
    }

    /**
     * Goes through the queue once, and sets aside any write in onLastTry that is refused again.
     * Returns true to start over, because a delivery has followed refusals and those are due their last try.
     */
    private boolean pass(Set<String> onLastTry) throws IOException {
        suspects = new HashSet<>();
        reachedTheEnd = false;
        Set<String> blocked = new HashSet<>(heldLines);
        int failures = 0;
        for (String name : folder.waiting) {
            String line = QueueFolder.lineOf(name);
            if (blocked.contains(QueueFolder.EVERY_LINE)) {
                break;
            }
            if (blocked.contains(line) || (line.equals(QueueFolder.EVERY_LINE) && !blocked.isEmpty())) {
                blocked.add(line);
                continue;
            }
            // A person may have removed the file since the last scan.
            if (!Files.exists(folder.pending.resolve(name))) {
                pausedUntil = after(1);
                return false;
            }
            if (setAsideIfUnsafe(name)) {
                continue;
            }
            switch (thread.isShutdown() ? Outcome.NOT_SENT : send(name)) {
                case DELIVERED -> {
                    failures = 0;
                    resetBackOff();
                    if (!suspects.isEmpty()) {
                        return true;
                    }
                }
                case REFUSED, CONFLICT -> {
                    if (onLastTry.contains(name)) {
                        folder.setAside(folder.pending.resolve(name), name);
                    } else {
                        suspects.add(name);
                        failures++;
                    }
                }
                case DAMAGED -> folder.setAside(folder.pending.resolve(name), name);
                case TRY_LATER -> {
                    heldLines.add(line);
                    blocked.add(line);
                    failures++;
                }
                case NOT_SENT -> {
                    pausedUntil = after(1);
                    return false;
                }
                case UNKNOWN -> {
                    // Each further attempt could put another write in doubt, so this back-off is steep.
                    pausedUntil = after(doubtPauseSeconds);
                    doubtPauseSeconds = Math.min(doubtPauseSeconds * 5, MAX_DOUBT_PAUSE_SECONDS);
                    return false;
                }
            }
            if (failures == failureLimit) {
                failureLimit++;
                return false;
            }
        }
        reachedTheEnd = true;
        return false;
    }

    /** Sets a write aside if sending it could restore an old value, or apply it twice. */
    private boolean setAsideIfUnsafe(String name) throws IOException {
        if (name.endsWith(QueueFolder.OVERTAKEN)) {
            log.error("{}: {} was not sent, since it could undo a later write. To send it even so, move it to {}"
                    + " without the suffix {}", dependency, name, folder.pending, QueueFolder.OVERTAKEN);
        } else if (QueueFolder.mayBeApplied(name) && (!idempotent || folder.msSinceSent(name) >= retryForMs)) {
            log.error("{}: {} is in doubt, since the upstream may have applied it and forgotten its key", dependency, name);
        } else {
            return false;
        }
        folder.setAside(folder.pending.resolve(name), name);
        return true;
    }

    /** Sends a write and moves its file. Returns TRY_LATER for any outcome after which a retry is safe and useful. */
    private Outcome send(String name) throws IOException {
        byte[] content = Files.readAllBytes(folder.pending.resolve(name));
        Path claimed = folder.claim(name);
        Outcome outcome = sender.apply(content);
        boolean mayBeApplied = outcome == Outcome.DELIVERED || outcome == Outcome.UNKNOWN;
        if (mayBeApplied) {
            folder.overtakeEarlier(name);
        }
        if (outcome == Outcome.DELIVERED) {
            folder.delete(claimed, name);
            return outcome;
        }
        if (outcome == Outcome.UNKNOWN && !idempotent) {
            folder.setAside(claimed, name);
            return outcome;
        }
        folder.release(claimed, name, mayBeApplied);
        // After an attempt that may have arrived, a 409 can mean that the upstream is still working on that one.
        boolean isInProgress = outcome == Outcome.CONFLICT && QueueFolder.mayBeApplied(name);
        return mayBeApplied || isInProgress ? Outcome.TRY_LATER : outcome;
    }

    private void resetBackOff() {
        failureLimit = FIRST_FAILURE_LIMIT;
        retryDelaySeconds = 1;
        doubtPauseSeconds = FIRST_DOUBT_PAUSE_SECONDS;
    }

    private static long after(long seconds) {
        return System.nanoTime() + TimeUnit.SECONDS.toNanos(seconds);
    }

    private static boolean hasPassed(long deadline) {
        return System.nanoTime() - deadline >= 0;
    }
}`,
};
