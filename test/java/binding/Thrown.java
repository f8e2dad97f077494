import java.io.File;
import java.nio.file.Files;
import java.util.List;
import org.springframework.objenesis.ObjenesisStd;

/** One instance of each exception class that the file named by the property `thrown` lists. */
class Thrown {
  private static List<Throwable> all;

  static List<Throwable> all() {
    if (all != null) return all;
    try {
      var maker = new ObjenesisStd();
      var made = new java.util.ArrayList<Throwable>();
      for (String name : Files.readAllLines(new File(System.getProperty("thrown")).toPath())) {
        Class<?> type = Class.forName(name);
        if (!java.lang.reflect.Modifier.isAbstract(type.getModifiers())) made.add((Throwable) maker.newInstance(type));
      }
      return all = made;
    } catch (Exception error) {
      throw new AssertionError(error);
    }
  }
}
