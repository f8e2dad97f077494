# Each breaker and bulkhead tunes itself, so the timeouts are all there is to set.
dependencies:
  catalog:
    timeout: { connect: 500ms, read: 300ms, total: 800ms }

  payments:
    timeout: { connect: 1s, read: 2s, total: 3s }

  recommendations:
    timeout: { connect: 100ms, read: 150ms, total: 200ms } # a page is better without them than late
