import { seeded } from './workload.ts';

const VALUES = {
  slidingWindowType: ['COUNT_BASED', 'time_based'],
  slidingWindowSize: [5, 20, 50],
  minimumNumberOfCalls: [3, 12],
  failureRateThreshold: [25, 60],
  slowCallRateThreshold: [40],
  slowCallDurationThreshold: ['3s', 900],
  waitDurationInOpenState: ['2s', 15000, 'PT7S'],
  exponentialBackoffMultiplier: [2, 3],
  exponentialMaxWaitDurationInOpenState: ['90s'],
  registerHealthIndicator: [true],
};

/** A seeded Spring configuration with the breakers `tax`, `mail` and mostly `stock`, in a random mix of styles. */
export function randomSpringFile(seed) {
  const random = seeded(Math.imul(seed, 0x9e3779b1) >>> 0);
  const chance = (share) => random() < share;
  const pick = (list) => list[Math.floor(random() * list.length)];
  const isKebab = chance(0.5);
  const spell = (key) => (isKebab ? key.replace(/[A-Z]/g, '-$&').toLowerCase() : key);
  const block = (more = {}) => {
    const values = Object.entries(VALUES).flatMap(([key, choices]) => (chance(0.35) ? [[key, pick(choices)]] : []));
    const shape = pick([[], [['enableExponentialBackoff', true]], [['enableRandomizedWait', true]]]);
    const all = [['eventConsumerBufferSize', 10], ...values, ...shape, ...Object.entries(more)];
    return Object.fromEntries(all.map(([key, value]) => [spell(key), value]));
  };
  const isProperties = chance(0.25);
  const names = ['tax', 'mail'].toSpliced(Math.floor(random() * 3), 0, ...(chance(0.85) ? ['stock'] : []));
  const isAnchored = !isProperties && chance(0.5);
  const instances = names.map((name, index) => {
    const own = block(chance(0.4) ? { baseConfig: 'shared' } : {});
    if (!isAnchored) return [name, own];
    if (index === 0) return [name, { '&': 'usual', ...own }];
    return [name, pick([own, '*usual', { '<<': '*usual', [spell('minimumNumberOfCalls')]: 4 }])];
  });
  const beside = (key, value) => ({ instances: { [pick(names)]: { [spell(key)]: value } } });
  const tree = {
    server: { port: 8080 },
    resilience4j: {
      ...(chance(0.5) && { bulkhead: beside('maxConcurrentCalls', 9) }),
      circuitbreaker: { configs: { default: block(), shared: block() }, instances: Object.fromEntries(instances) },
      ...(chance(0.5) && { timelimiter: beside('timeoutDuration', '9s') }),
    },
  };
  const prod = {
    'spring.config.activate.on-profile': 'prod',
    resilience4j: { circuitbreaker: { instances: { [pick(names)]: { [spell('slidingWindowSize')]: 33 } } } },
  };

  const step = pick(['  ', '    ']);
  const isMap = (value) => typeof value === 'object';
  const scalar = (value) =>
    chance(0.15) && !String(value).startsWith('*') ? pick([`"${value}"`, `'${value}'`]) : value;
  const flow = ({ '&': anchor, ...map }) =>
    `${anchor ? `&${anchor} ` : ''}{ ${Object.entries(map)
      .map(([key, value]) => `${key}: ${isMap(value) ? flow(value) : scalar(value)}`)
      .join(', ')} }`;
  const comment = () => (chance(0.2) ? ` # note ${Math.floor(random() * 1000)}` : '');
  const yaml = (map, indent = '', prefix = '') =>
    Object.entries(map).flatMap(([key, value]) => {
      const head = `${indent}${prefix}${key}:`;
      const above = chance(0.1) ? ['', `${indent}# About ${key}.`] : [];
      if (!isMap(value)) return [...above, `${head} ${scalar(value)}${comment()}`];
      if (chance(0.12)) return [...above, `${head} ${flow(value)}${comment()}`];
      const { '&': anchor, ...rest } = value;
      if (!anchor && !rest['<<'] && chance(0.25)) return yaml(rest, indent, `${prefix}${key}.`);
      return [...above, `${head}${anchor ? ` &${anchor}` : ''}${comment()}`, ...yaml(rest, indent + step)];
    });
  const separator = pick(['=', ' = ', ': ']);
  const properties = (map, prefix = '') =>
    Object.entries(map).flatMap(([key, value]) =>
      isMap(value) ? properties(value, `${prefix}${key}.`) : [`${prefix}${key}${separator}${value}`],
    );

  const render = isProperties ? properties : yaml;
  const hasProfile = chance(0.4);
  const lines = [...render(tree), ...(hasProfile ? [isProperties ? '#---' : '---', ...render(prod)] : [])];
  const text = [...lines, ...(chance(0.7) ? [''] : [])].join(pick(['\n', '\n', '\r\n']));
  return {
    files: { [isProperties ? 'application.properties' : 'application.yml']: text },
    profiles: hasProfile && chance(0.6) ? ['prod'] : undefined,
  };
}
