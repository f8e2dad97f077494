import com.fasterxml.jackson.databind.ObjectMapper;
import io.github.resilience4j.circuitbreaker.CircuitBreakerConfig;
import io.github.resilience4j.common.CompositeCustomizer;
import io.github.resilience4j.springboot3.bulkhead.autoconfigure.BulkheadProperties;
import io.github.resilience4j.springboot3.bulkhead.autoconfigure.ThreadPoolBulkheadProperties;
import io.github.resilience4j.springboot3.circuitbreaker.autoconfigure.CircuitBreakerProperties;
import io.github.resilience4j.springboot3.ratelimiter.autoconfigure.RateLimiterProperties;
import io.github.resilience4j.springboot3.retry.autoconfigure.RetryProperties;
import io.github.resilience4j.springboot3.timelimiter.autoconfigure.TimeLimiterProperties;
import java.io.File;
import java.net.URL;
import java.net.URLClassLoader;
import java.time.Duration;
import java.util.*;
import java.util.function.Predicate;
import org.springframework.boot.DefaultBootstrapContext;
import org.springframework.boot.context.config.ConfigDataEnvironmentPostProcessor;
import org.springframework.boot.context.properties.bind.*;
import org.springframework.boot.context.properties.bind.handler.IgnoreTopLevelConverterNotFoundBindHandler;
import org.springframework.boot.context.properties.source.ConfigurationPropertySources;
import org.springframework.boot.env.*;
import org.springframework.core.env.*;
import org.springframework.core.io.DefaultResourceLoader;
import org.springframework.core.io.FileSystemResource;
import org.springframework.util.ClassUtils;

/**
 * Binds each case of a JSON file with Spring Boot, builds its configs with Resilience4j, and writes their values.
 * No application context starts.
 */
public class Bind {
  /** A folder that is loaded as a classpath, or someone else's file, of which nothing is followed. */
  public record Case(String folder, String file, List<String> profiles, List<String> undeclared) {}

  /** Stands in for the classes of an application that is not here. */
  public static class Foreign extends RuntimeException implements Predicate<Object> {
    public boolean test(Object any) {
      return false;
    }
  }

  public static void main(String[] args) throws Exception {
    var json = new ObjectMapper();
    var results = new ArrayList<Object>();
    for (Case each : json.readValue(new File(args[0]), Case[].class)) {
      try {
        results.add(valuesOf(each.file() == null ? application(each) : lone(each.file()), each.undeclared()));
      } catch (RuntimeException | StackOverflowError refusal) {
        results.add(Map.of("refused", refusal.toString()));
      }
    }
    json.writeValue(new File(args[1]), results);
  }

  static StandardEnvironment emptyEnvironment() {
    return new StandardEnvironment() {
      @Override
      protected void customizePropertySources(MutablePropertySources none) {}
    };
  }

  static Binder application(Case each) throws Exception {
    var environment = emptyEnvironment();
    if (!each.profiles().isEmpty()) {
      var active = Map.<String, Object>of("spring.profiles.active", String.join(",", each.profiles()));
      environment.getPropertySources().addFirst(new MapPropertySource("arguments", active));
    }
    ConfigurationPropertySources.attach(environment);
    var loader = new URLClassLoader(new URL[] {new File(each.folder()).toURI().toURL()});
    ConfigDataEnvironmentPostProcessor.applyTo(environment, new DefaultResourceLoader(loader), new DefaultBootstrapContext());
    return Binder.get(environment);
  }

  static Binder lone(String file) throws Exception {
    var environment = emptyEnvironment();
    PropertySourceLoader loader = file.endsWith(".properties") ? new PropertiesPropertySourceLoader() : new YamlPropertySourceLoader();
    for (var source : loader.load(file, new FileSystemResource(file))) {
      if (!source.containsProperty("spring.config.activate.on-profile") && !source.containsProperty("spring.profiles")) {
        environment.getPropertySources().addFirst(source);
      }
    }
    var placeholders = new PropertySourcesPlaceholdersResolver(environment);
    var foreign = java.util.regex.Pattern.compile("(?:[a-z]\\w*\\.){2,}[A-Z][\\w$.]*");
    return new Binder(ConfigurationPropertySources.get(environment), (PlaceholdersResolver) value -> {
      Object resolved = placeholders.resolvePlaceholders(value);
      if (!(resolved instanceof String text)) return resolved;
      return foreign.matcher(text).replaceAll(name -> java.util.regex.Matcher.quoteReplacement(
          ClassUtils.isPresent(name.group(), null) ? name.group() : Foreign.class.getName()));
    });
  }

  static <T> T bound(Binder binder, String module, T properties) {
    binder.bind("resilience4j." + module, Bindable.ofInstance(properties), new IgnoreTopLevelConverterNotFoundBindHandler());
    return properties;
  }

  static Map<String, Object> valuesOf(Binder binder, List<String> undeclared) {
    var breakers = bound(binder, "circuitbreaker", new CircuitBreakerProperties());
    var bulkheads = bound(binder, "bulkhead", new BulkheadProperties());
    var limiters = bound(binder, "timelimiter", new TimeLimiterProperties());
    var retries = bound(binder, "retry", new RetryProperties());
    var pools = bound(binder, "thread-pool-bulkhead", new ThreadPoolBulkheadProperties());
    bound(binder, "ratelimiter", new RateLimiterProperties());

    var configs = new HashMap<String, CircuitBreakerConfig>();
    breakers.getConfigs().forEach((name, block) -> configs.put(name, breakers.createCircuitBreakerConfig(name, block, none())));
    bulkheads.getConfigs().forEach((name, block) -> bulkheads.createBulkheadConfig(block, none(), name));
    limiters.getConfigs().forEach((name, block) -> limiters.createTimeLimiterConfig(name, block, none()));
    pools.getInstances().forEach((name, block) -> pools.createThreadPoolBulkheadConfig(block, none(), name));

    Map<String, Object> breaker = new TreeMap<>(), bulkhead = new TreeMap<>(), timelimiter = new TreeMap<>(), retry = new TreeMap<>();
    breakers.getInstances().forEach((name, block) -> breaker.put(name, describe(breakers.createCircuitBreakerConfig(name, block, none()))));
    // As the annotation's aspect picks one.
    var registry = io.github.resilience4j.circuitbreaker.CircuitBreakerRegistry.of(configs);
    for (String name : undeclared) breaker.put(name, describe(registry.getConfiguration(name).orElseGet(registry::getDefaultConfig)));
    bulkheads.getInstances().forEach((name, block) -> {
      var config = bulkheads.createBulkheadConfig(block, none(), name);
      bulkhead.put(name, List.of(config.getMaxConcurrentCalls(), ms(config.getMaxWaitDuration())));
    });
    limiters.getInstances().forEach((name, block) -> {
      var config = limiters.createTimeLimiterConfig(name, block, none());
      timelimiter.put(name, List.of(ms(config.getTimeoutDuration()), config.shouldCancelRunningFuture()));
    });
    retries.getInstances().forEach((name, block) -> retry.put(name, List.of(retries.createRetryConfig(block, none(), name).getMaxAttempts())));
    return Map.of("circuitbreaker", breaker, "bulkhead", bulkhead, "timelimiter", timelimiter, "retry", retry);
  }

  static Map<String, Object> describe(CircuitBreakerConfig config) {
    var values = new TreeMap<String, Object>();
    values.put("slidingWindowType", config.getSlidingWindowType());
    values.put("slidingWindowSize", config.getSlidingWindowSize());
    values.put("minimumNumberOfCalls", config.getMinimumNumberOfCalls());
    values.put("failureRateThreshold", config.getFailureRateThreshold());
    values.put("slowCallRateThreshold", config.getSlowCallRateThreshold());
    values.put("slowCallDurationThreshold", ms(config.getSlowCallDurationThreshold()));
    values.put("permittedNumberOfCallsInHalfOpenState", config.getPermittedNumberOfCallsInHalfOpenState());
    values.put("automaticTransitionFromOpenToHalfOpenEnabled", config.isAutomaticTransitionFromOpenToHalfOpenEnabled());
    values.put("maxWaitDurationInHalfOpenState", ms(config.getMaxWaitDurationInHalfOpenState()));
    values.put("transitionToStateAfterWaitDuration", config.getTransitionToStateAfterWaitDuration());
    values.put("initialState", config.getInitialState());
    var wait = config.getWaitIntervalFunctionInOpenState();
    boolean isRandom = java.util.stream.IntStream.range(0, 50).mapToObj(any -> wait.apply(1)).distinct().count() > 1;
    values.put("waits", isRandom ? "random" : List.of(wait.apply(1), wait.apply(2), wait.apply(5)));
    var verdicts = new TreeMap<String, String>();
    for (Throwable thrown : Thrown.all()) {
      boolean isIgnored = config.getIgnoreExceptionPredicate().test(thrown);
      verdicts.put(thrown.getClass().getName(), isIgnored ? "ignored" : config.getRecordExceptionPredicate().test(thrown) ? "failure" : "success");
    }
    values.put("verdicts", verdicts);
    return values;
  }

  static double ms(Duration duration) {
    return duration.toNanos() / 1e6;
  }

  static <T extends io.github.resilience4j.common.CustomizerWithName> CompositeCustomizer<T> none() {
    return new CompositeCustomizer<>(List.of());
  }
}
