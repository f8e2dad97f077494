package runner;

import static org.junit.platform.engine.discovery.DiscoverySelectors.selectClass;

import com.fasterxml.jackson.core.type.TypeReference;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.File;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;
import org.junit.platform.launcher.listeners.SummaryGeneratingListener;
import org.springframework.test.context.TestContextManager;

/** Runs JUnit classes, each against a configuration file of its own, in one JVM. Reads and writes JSON. */
public final class Rounds {

    record Round(String test, String config) {
    }

    record Result(long passed, List<String> failures) {
    }

    private Rounds() {
    }

    public static void main(String[] files) throws IOException, ClassNotFoundException {
        ObjectMapper json = new ObjectMapper();
        List<Result> results = new ArrayList<>();
        for (Round round : json.readValue(new File(files[0]), new TypeReference<List<Round>>() { })) {
            System.setProperty("spring.config.location", round.config());
            SummaryGeneratingListener listener = new SummaryGeneratingListener();
            LauncherFactory.create()
                    .execute(LauncherDiscoveryRequestBuilder.request().selectors(selectClass(round.test())).build(), listener);
            // Spring would keep the class's context, and with it this round's settings.
            new TestContextManager(Class.forName(round.test())).getTestContext().markApplicationContextDirty(null);
            results.add(new Result(
                    listener.getSummary().getTestsSucceededCount(),
                    listener.getSummary().getFailures().stream().map(failure -> failure.getException().toString()).toList()));
        }
        json.writeValue(new File(files[1]), results);
    }
}
