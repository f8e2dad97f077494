export const ROUTES = ['healthy', 'sick'];

export const SCENARIO = {
  perSecondPerRoute: 200,
  /** How long an upstream takes when it is well. */
  answerMs: 5,
  hangsAtMs: 5000,
  recoversAtMs: 15_000,
  endsAtMs: 21_000,
  /** How long a user waits for the service. */
  patienceMs: 5000,
  /** The requests that a capped service works on at once. */
  cap: 256,
};

/**
 * What the peers are set to, for both upstreams. Switchgear is given only the timeout.
 * The window is full of successes when the hang begins.
 */
export const SETTINGS = {
  timeoutMs: 1000,
  slots: 100,
  windowMs: 5000,
  minCalls: 10,
  failureRate: 0.5,
  cooldownMs: 3000,
};
