import { type HttpDependency, httpDependency } from '../../http/http-dependency.ts';
import { type LocalServer, serve } from './servers.ts';

/** The demo's service: one route for each of its two dependencies. */
export interface Shop extends Pick<LocalServer, 'origin'> {
  readonly dependencies: Readonly<Record<Route, HttpDependency>>;
  close(): Promise<void>;
}

/** A route of the shop, and the dependency behind it. */
export type Route = 'reviews' | 'catalog';

/** All that the shop sets. */
export const TIMEOUT = { read: '1s', total: '2s' } as const;

/** Starts a service that guards both its upstreams with nothing but timeouts. Each response says where its value came from, such as `live`. */
export async function startShop(origins: Record<Route, string>, record: string): Promise<Shop> {
  const guard = (name: Route): HttpDependency =>
    httpDependency(name, {
      origin: origins[name],
      timeout: TIMEOUT,
      record,
    });
  const dependencies = { reviews: guard('reviews'), catalog: guard('catalog') };
  const lookUp = (route: Route): (() => Promise<{ source: string }>) =>
    dependencies[route].operation('get', async ({ request }) => (await request({ path: '/items/1' })).body.json(), {
      fallback: () => ({ known: false }),
    }).sourced;
  const routes = { reviews: lookUp('reviews'), catalog: lookUp('catalog') };

  const server = await serve((request, response) => {
    routes[request.url === '/reviews' ? 'reviews' : 'catalog']().then(
      ({ source }) => response.end(source),
      () => response.writeHead(500).end('error'),
    );
  });
  return {
    origin: server.origin,
    dependencies,
    async close(): Promise<void> {
      server.close();
      await Promise.all([dependencies.reviews.close(), dependencies.catalog.close()]);
    },
  };
}
