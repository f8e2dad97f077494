import { RUNTIME } from '../config/host.ts';
import type { Engine } from './engine.ts';
import { nativeEngine } from './native/native-engine.ts';
// The build turns this into `#node-engine`. Elsewhere than on Node.js, package.json leads that to `no-node-engine.ts`,
// so that undici is neither loaded nor bundled.
import { nodeEngine } from './node/node-engine.ts';

/** The engine for the runtime that this is. */
export const engine: Engine = (RUNTIME === 'Node.js' && nodeEngine) || nativeEngine;
