import java.lang.reflect.Proxy;
import java.time.Clock;
import java.time.Instant;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.util.Comparator;
import java.util.PriorityQueue;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ScheduledFuture;

/** A clock that moves when told, with a scheduler that follows it. */
class VirtualTime extends Clock {
  record Task(long dueMs, long sequence, Runnable run) {}

  static final Comparator<Task> IN_ORDER = Comparator.comparingLong(Task::dueMs).thenComparingLong(Task::sequence);

  private final PriorityQueue<Task> timers = new PriorityQueue<>(IN_ORDER);
  private final Runnable beforeEachStep;
  private long nowMs;
  private long sequence;

  VirtualTime(long nowMs, Runnable beforeEachStep) {
    this.nowMs = nowMs;
    this.beforeEachStep = beforeEachStep;
    beforeEachStep.run();
  }

  void advanceTo(long ms) {
    while (!timers.isEmpty() && timers.peek().dueMs() <= ms) {
      Task timer = timers.poll();
      nowMs = timer.dueMs();
      beforeEachStep.run();
      timer.run().run();
    }
    nowMs = ms;
    beforeEachStep.run();
  }

  /** The breaker only ever calls schedule(task, delay, MILLISECONDS), and cancel and isDone on the result. */
  ScheduledExecutorService scheduler() {
    ClassLoader loader = getClass().getClassLoader();
    return (ScheduledExecutorService) Proxy.newProxyInstance(loader, new Class<?>[] {ScheduledExecutorService.class}, (self, method, args) -> {
      long delayMs = Math.min((long) args[1], Long.MAX_VALUE - nowMs);
      Task timer = new Task(nowMs + delayMs, sequence++, (Runnable) args[0]);
      timers.add(timer);
      return Proxy.newProxyInstance(loader, new Class<?>[] {ScheduledFuture.class},
          (future, asked, none) -> asked.getName().equals("cancel") ? timers.remove(timer) : !timers.contains(timer));
    });
  }

  @Override
  public Instant instant() {
    return Instant.ofEpochMilli(nowMs);
  }

  @Override
  public ZoneId getZone() {
    return ZoneOffset.UTC;
  }

  @Override
  public Clock withZone(ZoneId zone) {
    return this;
  }
}
