export type {
  HttpDependenciesOptions,
  HttpDependencyOptions,
  HttpOptionChanges,
  RedirectOptions,
} from '../config/http-options.ts';
export type { FetchOptions, HttpClient, HttpContext, RequestOptions } from './client.ts';
export type { GuardedDispatcher } from './engine.ts';
export { type HttpDependency, httpDependency } from './http-dependency.ts';
export { type HttpDependencies, httpDependencies } from './many-hosts/http-dependencies.ts';
