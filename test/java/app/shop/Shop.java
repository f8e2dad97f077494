package shop;

import io.github.resilience4j.bulkhead.BulkheadRegistry;
import io.github.resilience4j.circuitbreaker.CircuitBreakerRegistry;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.Stream;
import org.springframework.aop.support.AopUtils;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.boot.web.client.RestClientCustomizer;
import org.springframework.boot.web.reactive.function.client.WebClientCustomizer;
import org.springframework.context.ApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.core.env.Environment;
import org.springframework.stereotype.Service;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;
import reactor.core.Exceptions;
import reactor.core.publisher.Mono;

/** A service around the generated classes, which lets a test call each gateway over HTTP. */
@SpringBootApplication(proxyBeanMethods = false)
@RestController
public class Shop {

    private record Guarded(Object gateway, Method method) {
    }

    /** The caller's name, held as many security libraries hold it. Requests carry it as X-User. */
    static final ThreadLocal<String> USER = new InheritableThreadLocal<>();

    private final Map<String, Guarded> gateways = new HashMap<>();
    private final CircuitBreakerRegistry breakers;
    private final BulkheadRegistry bulkheads;

    Shop(ApplicationContext context, CircuitBreakerRegistry breakers, BulkheadRegistry bulkheads) {
        this.breakers = breakers;
        this.bulkheads = bulkheads;
        for (Object gateway : context.getBeansWithAnnotation(Service.class).values()) {
            for (Method method : AopUtils.getTargetClass(gateway).getMethods()) {
                var guard = method.getAnnotation(io.github.resilience4j.circuitbreaker.annotation.CircuitBreaker.class);
                if (guard != null) {
                    gateways.put(guard.name(), new Guarded(gateway, entryOf(gateway)));
                }
            }
        }
    }

    public static void main(String[] arguments) {
        // A thread that inherits its creator's context shows it by sending this name.
        USER.set("starter");
        Environment environment = SpringApplication.run(Shop.class, arguments).getEnvironment();
        System.out.println("Listening on " + environment.getProperty("local.server.port") + ".");
    }

    @Bean
    static RestClientCustomizer restClientUser() {
        return builder -> builder.defaultRequest(request -> request.header("X-User", String.valueOf(USER.get())));
    }

    @Bean
    static WebClientCustomizer webClientUser() {
        return builder -> builder.defaultRequest(request -> request.header("X-User", String.valueOf(USER.get())));
    }

    /** Gives the gateway's answer, or the classes of its error and of that error's cause. */
    @PostMapping("/call")
    Map<String, Object> call(
            @RequestParam String name,
            @RequestParam String input,
            @RequestParam(required = false) String user,
            @RequestParam(required = false) String key) throws IllegalAccessException {
        USER.set(user);
        Guarded guarded = gateways.get(name);
        Object argument = guarded.method().getParameterTypes()[0] == Write.class ? write(input, key) : input;
        try {
            Object result = guarded.method().invoke(guarded.gateway(), argument);
            Object answer = result instanceof Mono<?> mono
                    ? mono.contextWrite(context -> user == null ? context : context.put("user", user)).block()
                    : result;
            return answer instanceof Answer<?> full
                    ? Map.of("source", full.source(), "value", String.valueOf(full.value()), "ageNanos", full.age().toNanos())
                    : Map.of("source", "LIVE", "value", answer);
        } catch (InvocationTargetException thrown) {
            return described(thrown.getCause());
        } catch (RuntimeException thrown) {
            return described(Exceptions.unwrap(thrown));
        }
    }

    @PostMapping("/invalidate")
    Map<String, Object> invalidate(@RequestParam String name, @RequestParam String input) throws ReflectiveOperationException {
        Object gateway = gateways.get(name).gateway();
        gateway.getClass().getMethod("invalidate", String.class).invoke(gateway, input);
        return Map.of();
    }

    @GetMapping("/state")
    Map<String, Object> state(@RequestParam String name) {
        var breaker = breakers.circuitBreaker(name);
        return Map.of(
                "state", breaker.getState(),
                "calls", breaker.getMetrics().getNumberOfBufferedCalls(),
                "failures", breaker.getMetrics().getNumberOfFailedCalls(),
                "inFlight", bulkheads.bulkhead(name).getMetrics().getMaxAllowedConcurrentCalls()
                        - bulkheads.bulkhead(name).getMetrics().getAvailableConcurrentCalls());
    }

    @PostMapping("/reset")
    Map<String, Object> reset(@RequestParam String name) {
        breakers.circuitBreaker(name).reset();
        return state(name);
    }

    private static Method entryOf(Object gateway) {
        return Stream.of(AopUtils.getTargetClass(gateway).getMethods())
                .filter(method -> method.getName().matches("find|send"))
                .findAny()
                .orElseThrow();
    }

    /** The ordering key "any" stands for a write that may land in any order. */
    private static Write write(String json, String key) {
        Write write = new Write(Write.of(json).idempotencyKey(), json);
        return key == null ? write : key.equals("any") ? write.inAnyOrder() : write.orderedBy(key);
    }

    private static Map<String, Object> described(Throwable error) {
        Throwable cause = error.getCause() == null ? error : error.getCause();
        return Map.of(
                "error", error.getClass().getSimpleName(),
                "message", String.valueOf(error.getMessage()),
                "cause", cause.getClass().getSimpleName());
    }
}
