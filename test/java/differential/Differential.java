import static java.util.concurrent.TimeUnit.MILLISECONDS;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.github.resilience4j.bulkhead.Bulkhead;
import io.github.resilience4j.bulkhead.BulkheadConfig;
import io.github.resilience4j.bulkhead.BulkheadFullException;
import io.github.resilience4j.circuitbreaker.CircuitBreaker;
import io.github.resilience4j.circuitbreaker.CircuitBreakerConfig;
import io.github.resilience4j.circuitbreaker.internal.SchedulerFactory;
import io.github.resilience4j.core.IntervalFunction;
import java.io.File;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.PriorityQueue;
import java.util.Random;
import java.util.concurrent.TimeoutException;
import java.util.function.Predicate;

/** Sends each case's calls through the real breaker and bulkhead, and writes every decision and transition. */
public class Differential {
  private static final Map<String, Exception> ERRORS = Map.of(
      "clientError", new IllegalArgumentException(),
      "serverError", new IOException(),
      "timeout", new TimeoutException(),
      "bulkheadFull", BulkheadFullException.createBulkheadFullException(Bulkhead.ofDefaults("any")));

  private final List<String> decisions = new ArrayList<>();
  private final List<String> transitions = new ArrayList<>();
  private final PriorityQueue<VirtualTime.Task> flights = new PriorityQueue<>(VirtualTime.IN_ORDER);
  private final VirtualTime time;
  private long eventMs;

  public static void main(String[] args) throws Exception {
    // A randomised wait draws on Math.random(). Seeding that before each step makes every draw the same known number.
    var field = Class.forName("java.lang.Math$RandomNumberGeneratorHolder").getDeclaredField("randomNumberGenerator");
    field.setAccessible(true);
    Random random = (Random) field.get(null);

    ObjectMapper json = new ObjectMapper();
    List<Object> results = new ArrayList<>();
    for (JsonNode each : json.readTree(new File(args[0]))) {
      Differential run = new Differential(each, () -> random.setSeed(42));
      results.add(Map.of("decisions", run.decisions, "transitions", run.transitions));
    }
    json.writeValue(new File(args[1]), Map.of("chance", new Random(42).nextDouble(), "results", results));
  }

  private Differential(JsonNode input, Runnable seed) {
    JsonNode instance = input.get("instance");
    time = new VirtualTime(input.at("/calls/0/startMs").asLong(), seed);
    SchedulerFactory.scheduler = time.scheduler();
    CircuitBreaker breaker = CircuitBreaker.of("breaker", config(instance.get("breaker"), instance.get("judgements")));
    breaker.getEventPublisher().onStateTransition(event -> transitions.add(event.getStateTransition().getToState() + " " + eventMs));
    int slots = instance.at("/bulkhead/maxConcurrentCalls").asInt(Integer.MAX_VALUE);
    Bulkhead bulkhead = Bulkhead.of("bulkhead", BulkheadConfig.custom().maxConcurrentCalls(slots).build());
    long timeoutMs = instance.path("timeoutMs").asLong(Long.MAX_VALUE);

    for (JsonNode call : input.get("calls")) {
      long startMs = call.get("startMs").asLong();
      landUntil(startMs);
      moveTo(startMs);
      if (!breaker.tryAcquirePermission()) {
        decisions.add("circuit-open");
      } else if (!bulkhead.tryAcquirePermission()) {
        decisions.add("bulkhead-full");
        breaker.onError(0, MILLISECONDS, ERRORS.get("bulkheadFull"));
      } else {
        boolean cut = call.get("durationMs").asLong() > timeoutMs;
        long durationMs = cut ? timeoutMs : call.get("durationMs").asLong();
        String outcome = call.get("outcome").asText();
        Exception error = ERRORS.get(cut ? "timeout" : outcome.equals("ignored") ? "clientError" : outcome.equals("failure") ? "serverError" : "");
        decisions.add(cut ? "timed-out" : "answered");
        flights.add(new VirtualTime.Task(startMs + durationMs, decisions.size(), () -> {
          bulkhead.onComplete();
          if (error == null) breaker.onSuccess(durationMs, MILLISECONDS);
          else breaker.onError(durationMs, MILLISECONDS, error);
        }));
      }
    }
    landUntil(Long.MAX_VALUE);
  }

  private void landUntil(long ms) {
    while (!flights.isEmpty() && flights.peek().dueMs() <= ms) {
      moveTo(flights.peek().dueMs());
      flights.poll().run().run();
    }
  }

  private void moveTo(long ms) {
    eventMs = ms;
    time.advanceTo(ms);
  }

  private CircuitBreakerConfig config(JsonNode values, JsonNode judgements) {
    long waitMs = values.get("waitDurationInOpenState").asLong();
    JsonNode multiplier = values.get("exponentialBackoffMultiplier");
    JsonNode cap = values.get("exponentialMaxWaitDurationInOpenState");
    JsonNode spread = values.get("randomizedWaitFactor");
    IntervalFunction wait = spread != null ? IntervalFunction.ofRandomized(waitMs, spread.asDouble())
        : multiplier == null ? IntervalFunction.of(waitMs)
        : cap == null ? IntervalFunction.ofExponentialBackoff(waitMs, multiplier.asDouble())
        : IntervalFunction.ofExponentialBackoff(waitMs, multiplier.asDouble(), cap.asLong());
    return CircuitBreakerConfig.custom()
        .clock(time)
        .slidingWindowType(CircuitBreakerConfig.SlidingWindowType.valueOf(values.get("slidingWindowType").asText()))
        .slidingWindowSize(values.get("slidingWindowSize").asInt())
        .minimumNumberOfCalls(values.get("minimumNumberOfCalls").asInt())
        .failureRateThreshold(values.get("failureRateThreshold").floatValue())
        .slowCallRateThreshold(values.get("slowCallRateThreshold").floatValue())
        .slowCallDurationThreshold(Duration.ofMillis(values.get("slowCallDurationThreshold").asLong()))
        .permittedNumberOfCallsInHalfOpenState(values.get("permittedNumberOfCallsInHalfOpenState").asInt())
        .waitIntervalFunctionInOpenState(wait)
        .automaticTransitionFromOpenToHalfOpenEnabled(values.get("automaticTransitionFromOpenToHalfOpenEnabled").asBoolean())
        .maxWaitDurationInHalfOpenState(Duration.ofMillis(values.get("maxWaitDurationInHalfOpenState").asLong()))
        .transitionToStateAfterWaitDuration(CircuitBreaker.State.valueOf(values.get("transitionToStateAfterWaitDuration").asText()))
        .initialState(CircuitBreaker.State.valueOf(values.get("initialState").asText()))
        .recordException(judged(judgements, "failure"))
        .ignoreException(judged(judgements, "ignored"))
        .build();
  }

  private static Predicate<Throwable> judged(JsonNode judgements, String verdict) {
    return error -> ERRORS.entrySet().stream()
        .anyMatch(kind -> kind.getValue() == error && judgements.get(kind.getKey()).asText().equals(verdict));
  }
}
