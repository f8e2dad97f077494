import type { JavaSource } from './java-source.ts';

/** The store of the stale fallback. */
export const STALE_CACHE: JavaSource = {
  type: 'StaleCache',
  about: "each caller's last good answers, bounded in size and age",
  imports: [
    'com.github.benmanes.caffeine.cache.Cache',
    'com.github.benmanes.caffeine.cache.Caffeine',
    'java.time.Duration',
    'java.util.Objects',
    'java.util.Optional',
    'java.util.Set',
    'java.util.concurrent.atomic.AtomicLong',
    'org.springframework.util.unit.DataSize',
  ],
  code: `
/** The last good body for each scope and id, in memory, bounded in size and in age. */
final class StaleCache {

    /** One call's use of the cache. Reads and drops are numbered in the order in which they begin. */
    record Read(String scope, String id, long number) {
    }

    private record Key(String scope, String id) {
    }

    private record Entry(String body, long readNumber, long storedAtNanos) {
    }

    private static final int ENTRY_OVERHEAD_BYTES = 200;
    private static final Set<Integer> REVOKING = Set.of(401, 402, 403, 404, 410, 451);

    private final Cache<Key, Entry> entries;
    private final AtomicLong numbers = new AtomicLong();
    /** The number of the latest drop, by the hash of its id. A collision only keeps one answer out of the cache. */
    private final long[] latestDrops = new long[4096];

    StaleCache(Duration maxAge, DataSize maxSize) {
        entries = Caffeine.newBuilder()
                .expireAfterWrite(maxAge)
                .maximumWeight(maxSize.toBytes())
                .weigher((Key key, Entry entry) -> ENTRY_OVERHEAD_BYTES
                        + Character.BYTES * (key.scope().length() + key.id().length() + entry.body().length()))
                .build();
    }

    /** Whether a status says that the resource is gone or closed to this caller. A redirect may be to a login page. */
    static boolean isRevokedBy(int status) {
        return REVOKING.contains(status) || status / 100 == 3;
    }

    /** Call this before sending the request. */
    Read begin(String scope, String id) {
        return new Read(Objects.requireNonNullElse(scope, ""), id, numbers.incrementAndGet());
    }

    /** Stores nothing if the read has no scope, or if a drop or a newer answer came while it was in flight. */
    synchronized void put(Read read, String body) {
        if (!read.scope().isBlank() && read.number() > latestDrops[slot(read.id())]) {
            entries.asMap().compute(key(read), (key, stored) -> stored != null && stored.readNumber() > read.number()
                    ? stored
                    : new Entry(body, read.number(), System.nanoTime()));
        }
    }

    Optional<Answer<String>> get(Read read) {
        return Optional.ofNullable(entries.getIfPresent(key(read)))
                .map(entry -> Answer.stale(entry.body(), Duration.ofNanos(System.nanoTime() - entry.storedAtNanos())));
    }

    void drop(Read read) {
        noteDrop(read.id());
        entries.invalidate(key(read));
    }

    /** Scans the whole cache. */
    void dropInEveryScope(String id) {
        noteDrop(id);
        entries.asMap().keySet().removeIf(key -> key.id().equals(id));
    }

    private synchronized void noteDrop(String id) {
        latestDrops[slot(id)] = numbers.incrementAndGet();
    }

    private int slot(String id) {
        return Math.floorMod(id.hashCode(), latestDrops.length);
    }

    private static Key key(Read read) {
        return new Key(read.scope(), read.id());
    }
}`,
};
