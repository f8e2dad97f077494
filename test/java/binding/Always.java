package binding;

import java.util.function.Predicate;

/** A predicate whose effect shows on every exception. */
public class Always implements Predicate<Throwable> {
  public boolean test(Throwable any) {
    return true;
  }
}
