export type { HttpDependencyOptions } from '../config/http-options.ts';
export type { FetchOptions, HttpClient, HttpContext, RequestOptions } from './client.ts';
export { type HttpDependency, httpDependency } from './http-dependency.ts';
export type { GuardedDispatcher } from './route.ts';
