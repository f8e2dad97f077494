import type { Engine } from './engine.ts';
import { nodeEngine } from './node/node-engine.ts';

/** The engine for the runtime that this is. */
export const engine: Engine = nodeEngine;
