import type { JavaSource } from './java-source.ts';

/** The queue's storage: its files, their names and their moves between states. */
export const QUEUE_FOLDER: JavaSource = {
  type: 'QueueFolder',
  about: 'the files of a queue, one for each write',
  imports: [
    ...['IOException', 'UncheckedIOException'].map((name) => `java.io.${name}`),
    'java.nio.channels.FileChannel',
    'java.nio.charset.StandardCharsets',
    ...['Files', 'Path', 'StandardCopyOption', 'StandardOpenOption'].map((name) => `java.nio.file.${name}`),
    'java.nio.file.attribute.PosixFilePermissions',
    ...['HashSet', 'List', 'NavigableSet', 'Set', 'UUID'].map((name) => `java.util.${name}`),
    'java.util.concurrent.ConcurrentSkipListSet',
    ...['Matcher', 'Pattern'].map((name) => `java.util.regex.${name}`),
    'java.util.stream.Stream',
  ],
  code: `
/**
 * A queue's files, one for each write. The folder that holds a file is its state, and every change is an atomic rename.
 *
 * <p>A file is named {@code TIME-UUID.line-LINE.json}, so names sort in the order of queueing. Writes in one line
 * must stay in order. LINE is a digest of the ordering key, or "all" for a write that is in every line.
 * The suffix {@code .sent-TIME} gives the first attempt that may have been applied.
 * The suffix {@code .overtaken} means that a later write in the line may have been applied.
 */
final class QueueFolder {

    static final String EVERY_LINE = "all";
    static final String OVERTAKEN = ".overtaken";

    private static final String LINE = ".line-";
    private static final Pattern SENT = Pattern.compile("\\\\.sent-(\\\\d+)");
    private static final Pattern TIME = Pattern.compile("^\\\\d{13}");

    final Path pending;
    final Path inDoubt;
    final Path refused;
    /** The names in pending/ and sending/, so that a live write need not read the disk. */
    final NavigableSet<String> waiting = new ConcurrentSkipListSet<>();

    /** The names in in-doubt/ and refused/ that have not been overtaken yet. */
    private final NavigableSet<String> replayable = new ConcurrentSkipListSet<>();
    private final Path drafts;
    private final Path sending;
    private final boolean idempotent;
    private final boolean isPosix;
    private final FileChannel lock;
    private long clockOffsetMs = Long.MIN_VALUE;
    private long newestMs;

    QueueFolder(Path root, boolean idempotent) throws IOException {
        this.idempotent = idempotent;
        isPosix = root.getFileSystem().supportedFileAttributeViews().contains("posix");
        drafts = privateFolder(root.resolve("drafts"));
        pending = privateFolder(root.resolve("pending"));
        sending = privateFolder(root.resolve("sending"));
        inDoubt = privateFolder(root.resolve("in-doubt"));
        refused = privateFolder(root.resolve("refused"));
        lock = FileChannel.open(root.resolve("lock"), StandardOpenOption.CREATE, StandardOpenOption.WRITE);
        if (lock.tryLock() == null) {
            lock.close();
            throw new IllegalStateException(root + " is in use by another process; give each its own");
        }
        // No caller was told that a draft is queued.
        for (String name : list(drafts)) {
            Files.delete(drafts.resolve(name));
        }
        for (Path state : List.of(pending, sending, inDoubt, refused)) {
            for (String name : list(state)) {
                newestMs = Math.max(newestMs, queuedAtMs(name));
                if (!name.contains(LINE)) {
                    migrate(state, name);
                }
            }
        }
        rescan();
    }

    static String lineFor(String orderingKey) {
        return orderingKey == null
                ? EVERY_LINE
                : UUID.nameUUIDFromBytes(orderingKey.getBytes(StandardCharsets.UTF_8)).toString();
    }

    static String lineOf(String name) {
        int start = name.indexOf(LINE);
        int end = name.indexOf('.', start + LINE.length());
        return start < 0 || end < 0 ? EVERY_LINE : name.substring(start + LINE.length(), end);
    }

    static boolean isInLine(String name, String line) {
        String own = lineOf(name);
        return own.equals(line) || own.equals(EVERY_LINE) || line.equals(EVERY_LINE);
    }

    static boolean mayBeApplied(String name) {
        return SENT.matcher(name).find();
    }

    /** The time since the first attempt that may have been applied, or 0 if there was none. */
    long msSinceSent(String name) {
        Matcher sent = SENT.matcher(name);
        return sent.find() ? nowMs() - Long.parseLong(sent.group(1)) : 0;
    }

    /** Puts a write at the end of the queue. If it throws UncheckedIOException, the write may be queued even so. */
    void add(byte[] content, String line, boolean mayBeApplied) throws IOException {
        // On POSIX, only its owner can read a temporary file.
        Path draft = Files.createTempFile(drafts, null, null);
        try {
            Files.write(draft, content, StandardOpenOption.WRITE, StandardOpenOption.SYNC);
            synchronized (this) {
                newestMs = Math.max(newestMs + 1, nowMs());
                String name = newestMs + "-" + UUID.randomUUID() + LINE + line + ".json";
                name = mayBeApplied ? markSent(name) : name;
                Files.move(draft, pending.resolve(name), StandardCopyOption.ATOMIC_MOVE);
                waiting.add(name);
            }
        } catch (IOException error) {
            Files.deleteIfExists(draft);
            throw error;
        }
        flush(pending);
    }

    /** Moves a pending write to sending/, so that a crash shows which write may have been sent. */
    Path claim(String name) throws IOException {
        return move(pending.resolve(name), sending.resolve(markSent(name)));
    }

    void delete(Path claimed, String name) throws IOException {
        Files.delete(claimed);
        waiting.remove(name);
    }

    /** Returns a claimed write to its place in pending/. */
    void release(Path claimed, String name, boolean mayBeApplied) throws IOException {
        String newName = mayBeApplied ? claimed.getFileName().toString() : name;
        move(claimed, pending.resolve(newName));
        waiting.add(newName);
        if (!newName.equals(name)) {
            waiting.remove(name);
        }
    }

    /** Leaves a write for a person: in in-doubt/ if its file's name says that it may be applied, or in refused/. */
    synchronized void setAside(Path file, String name) throws IOException {
        Path state = mayBeApplied(file.getFileName().toString()) ? inDoubt : refused;
        // Without the suffix, a write that a person moves back to pending/ does not expire again at once.
        String newName = SENT.matcher(name).replaceAll("");
        move(file, state.resolve(newName));
        if (!newName.endsWith(OVERTAKEN)) {
            replayable.add(newName);
        }
        waiting.remove(name);
    }

    /** Call this when a queued write may have been applied: the earlier writes in its line must not follow it. */
    void overtakeEarlier(String name) throws IOException {
        String line = lineOf(name);
        for (String earlier : waiting.headSet(name)) {
            if (isInLine(earlier, line) && Files.exists(pending.resolve(earlier))) {
                setAside(pending.resolve(earlier), earlier);
            }
        }
        markOvertaken(replayable.headSet(name), line);
    }

    /** Call this before sending a live write, which is later than every file. */
    void overtakeAll(String line) throws IOException {
        markOvertaken(replayable, line);
    }

    /** Notices the files that a person has moved, and recovers an interrupted send. Call it only between sends. */
    synchronized void rescan() throws IOException {
        // These two come first, so that a file on its way to pending/ is seen at least once.
        List<String> aside = Stream.of(inDoubt, refused)
                .flatMap(state -> list(state).stream())
                .filter(name -> !name.endsWith(OVERTAKEN))
                .toList();
        replayable.addAll(aside);
        Set<String> names = new HashSet<>(list(pending));
        waiting.addAll(names);
        for (String interrupted : list(sending)) {
            overtakeEarlier(interrupted);
            if (idempotent) {
                release(sending.resolve(interrupted), interrupted, true);
                names.add(interrupted);
            } else {
                setAside(sending.resolve(interrupted), interrupted);
            }
        }
        waiting.retainAll(names);
    }

    void close() throws IOException {
        lock.close();
    }

    static List<String> list(Path state) {
        try (Stream<Path> files = Files.list(state)) {
            return files.map(file -> file.getFileName().toString()).toList();
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    private void markOvertaken(Set<String> names, String line) throws IOException {
        for (String name : names) {
            if (!isInLine(name, line)) {
                continue;
            }
            synchronized (this) {
                // A person may have moved the file to pending/ since the last scan.
                for (Path state : List.of(inDoubt, refused, pending)) {
                    if (Files.exists(state.resolve(name))) {
                        move(state.resolve(name), state.resolve(name + OVERTAKEN));
                    }
                }
                replayable.remove(name);
            }
        }
    }

    /** A name from the first format, TIME-UUID.json, says nothing of earlier attempts or later writes: assume both. */
    private void migrate(Path state, String name) throws IOException {
        String newName = name.replaceFirst("\\\\.json$", "") + LINE + EVERY_LINE + ".json";
        if (state.equals(inDoubt) || state.equals(refused)) {
            newName += OVERTAKEN;
        } else if (idempotent || state.equals(sending)) {
            newName += ".sent-" + queuedAtMs(name);
        }
        if (isPosix && Files.isRegularFile(state.resolve(name))) {
            Files.setPosixFilePermissions(state.resolve(name), PosixFilePermissions.fromString("rw-------"));
        }
        Files.move(state.resolve(name), state.resolve(newName), StandardCopyOption.ATOMIC_MOVE);
    }

    private String markSent(String name) {
        return mayBeApplied(name) ? name : name + ".sent-" + nowMs();
    }

    /** The wall clock, except that it keeps running forward if the system's clock is set back. */
    private synchronized long nowMs() {
        long monotonicMs = System.nanoTime() / 1_000_000;
        clockOffsetMs = Math.max(clockOffsetMs, System.currentTimeMillis() - monotonicMs);
        return monotonicMs + clockOffsetMs;
    }

    private static long queuedAtMs(String name) {
        Matcher time = TIME.matcher(name);
        return time.find() ? Long.parseLong(time.group()) : 0;
    }

    private Path privateFolder(Path path) throws IOException {
        Files.createDirectories(path);
        return isPosix ? Files.setPosixFilePermissions(path, PosixFilePermissions.fromString("rwx------")) : path;
    }

    private Path move(Path from, Path to) throws IOException {
        Files.move(from, to, StandardCopyOption.ATOMIC_MOVE);
        flush(to.getParent());
        return to;
    }

    /** A rename survives a power cut only once its folder is flushed. Windows has no way to do that. */
    private void flush(Path state) {
        if (isPosix) {
            try (FileChannel channel = FileChannel.open(state)) {
                channel.force(true);
            } catch (IOException error) {
                throw new UncheckedIOException(error);
            }
        }
    }
}`,
};
