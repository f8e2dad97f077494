package io.github.resilience4j.circuitbreaker.internal;

import java.util.concurrent.ScheduledExecutorService;

/** Stands before the jar's class of this name, which only hands out a real-time scheduler and has no way to swap it. */
public class SchedulerFactory {
  public static ScheduledExecutorService scheduler;

  public static SchedulerFactory getInstance() {
    return new SchedulerFactory();
  }

  public ScheduledExecutorService getScheduler() {
    return scheduler;
  }
}
