package cloud;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.sun.net.httpserver.HttpServer;
import io.github.resilience4j.circuitbreaker.CircuitBreaker;
import io.github.resilience4j.circuitbreaker.CircuitBreakerRegistry;
import java.io.File;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.cloud.openfeign.EnableFeignClients;
import org.springframework.cloud.openfeign.FeignClient;
import org.springframework.context.ApplicationContext;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.RestController;

/**
 * Starts an application on each configuration, and sends a 404, a 503 and a slow answer through each of its routes, or
 * through its Feign client. It writes how each breaker counted them, and which routes fall back while it is open.
 */
public class Cloud {
  static final int SLOW_MS = 2500;
  static final ExecutorService THREADS = Executors.newCachedThreadPool();
  static final HttpClient HTTP = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

  @FeignClient(name = "api", url = "${upstream}")
  public interface Api {
    @GetMapping("/api/{answer}")
    String get(@PathVariable("answer") String answer);
  }

  @EnableAutoConfiguration
  @EnableFeignClients(clients = Api.class)
  @RestController
  public static class App {
    @GetMapping("/fb")
    public String fallback() {
      return "fallback";
    }
  }

  public static void main(String[] args) throws Exception {
    HttpServer upstream = upstream();
    ObjectMapper json = new ObjectMapper();
    List<Object> results = new ArrayList<>();
    for (JsonNode each : json.readTree(new File(args[0]))) {
      List<String> flags = new ArrayList<>(List.of("--upstream=http://127.0.0.1:" + upstream.getAddress().getPort()));
      each.get("flags").forEach(flag -> flags.add(flag.asText()));
      List<String> routes = new ArrayList<>();
      each.get("routes").forEach(route -> routes.add(route.asText()));
      results.add(observe(SpringApplication.run(App.class, flags.toArray(String[]::new)), routes));
    }
    json.writeValue(new File(args[1]), results);
    Runtime.getRuntime().halt(0);
  }

  static HttpServer upstream() throws Exception {
    HttpServer server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
    server.setExecutor(THREADS);
    server.createContext("/", exchange -> {
      String answer = exchange.getRequestURI().getPath().replaceAll(".*/", "");
      try {
        if (answer.equals("slow")) Thread.sleep(SLOW_MS);
      } catch (InterruptedException stopped) {
        return;
      }
      exchange.sendResponseHeaders(answer.equals("slow") ? 200 : Integer.parseInt(answer), -1);
      exchange.close();
    });
    server.start();
    return server;
  }

  static Map<String, Object> observe(ApplicationContext context, List<String> routes) throws Exception {
    CircuitBreakerRegistry registry = context.getBean(CircuitBreakerRegistry.class);
    // The first calls load classes, which may take longer than a time limiter allows.
    for (int round = 0; round < 2; round++) send(context, routes, "200");
    Map<String, Map<String, String>> breakers = new TreeMap<>();
    for (String answer : List.of("404", "503", "slow")) {
      registry.getAllCircuitBreakers().forEach(CircuitBreaker::reset);
      send(context, routes, answer);
      // A reactive gateway may answer before its breaker has recorded the call.
      Thread.sleep(200);
      for (CircuitBreaker breaker : registry.getAllCircuitBreakers()) {
        CircuitBreaker.Metrics metrics = breaker.getMetrics();
        String verdict = metrics.getNumberOfFailedCalls() > 0 ? "failure" : metrics.getNumberOfSuccessfulCalls() > 0 ? "success" : "ignored";
        breakers.computeIfAbsent(breaker.getName(), name -> new TreeMap<>()).put(answer, verdict);
      }
    }
    registry.getAllCircuitBreakers().forEach(CircuitBreaker::transitionToForcedOpenState);
    return Map.of("breakers", breakers, "whileOpen", send(context, routes, "200"));
  }

  /** Calls every route at once, and gives each one's body. */
  static Map<String, String> send(ApplicationContext context, List<String> routes, String answer) throws Exception {
    Map<String, String> bodies = new ConcurrentHashMap<>();
    List<Callable<String>> calls = new ArrayList<>();
    if (routes.isEmpty()) calls.add(() -> context.getBean(Api.class).get(answer));
    for (String route : routes) {
      URI uri = URI.create("http://127.0.0.1:" + context.getEnvironment().getProperty("local.server.port") + "/" + route + "/" + answer);
      calls.add(() -> bodies.put(route, HTTP.send(HttpRequest.newBuilder(uri).build(), HttpResponse.BodyHandlers.ofString()).body()));
    }
    THREADS.invokeAll(calls);
    return bodies;
  }
}
