dependencies:
  catalog:
    timeout: { connect: 500ms, read: 300ms, total: 800ms }
    breaker:
      cooldown: { initial: 5s }
    bulkhead: { max: 50 }

  payments:
    timeout: { connect: 1s, read: 2s, total: 3s }
    breaker:
      window: { calls: 20 } # payments are few, and a time window might never fill
      cooldown: { initial: 5s }
    bulkhead: { max: 20 }

  recommendations:
    timeout: { connect: 100ms, read: 150ms, total: 200ms } # a page is better without them than late
    bulkhead: { max: 20 }
