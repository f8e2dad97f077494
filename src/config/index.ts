export type { Settings } from '../core/settings.ts';
export { ConfigError } from './error.ts';
export { type Config, type ConfiguredDependency, loadConfig } from './load.ts';
export { resolveSettings } from './resolve.ts';
export type { Configurable, Watcher, WatchOptions } from './watch.ts';
