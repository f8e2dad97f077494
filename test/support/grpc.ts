import * as grpc from '@grpc/grpc-js';
import { onTestFinished } from 'vitest';

const encode = (message) => Buffer.from(JSON.stringify(message));
const decode = (bytes) => JSON.parse(String(bytes));
const method = (name, requestStream, responseStream) => ({
  path: `/shop.Inventory/${name}`,
  requestStream,
  responseStream,
  requestSerialize: encode,
  requestDeserialize: decode,
  responseSerialize: encode,
  responseDeserialize: decode,
});

/** A service with a method of each kind, whose messages are JSON. */
const INVENTORY = {
  getStock: method('GetStock', false, false),
  watchStock: method('WatchStock', false, true),
  addStock: method('AddStock', true, false),
  syncStock: method('SyncStock', true, true),
};

export const InventoryClient = grpc.makeGenericClientConstructor(INVENTORY, 'Inventory');

/** A real gRPC server on loopback for one test. `calls` has each call that it got, and `connect` makes a client. */
export async function inventoryServer(handlers) {
  const server = new grpc.Server();
  const calls = [];
  const noting = ([name, handler]) => [
    name,
    (call, reply) => {
      calls.push(call);
      handler(call, reply);
    },
  ];
  server.addService(INVENTORY, Object.fromEntries(Object.entries(handlers).map(noting)));
  const port = await new Promise((resolve, reject) => {
    server.bindAsync('127.0.0.1:0', grpc.ServerCredentials.createInsecure(), (error, bound) =>
      error ? reject(error) : resolve(bound),
    );
  });
  onTestFinished(() => server.forceShutdown());
  const connect = (options = {}) => {
    const client = new InventoryClient(`127.0.0.1:${port}`, grpc.credentials.createInsecure(), {
      'grpc.enable_http_proxy': 0,
      ...options,
    });
    onTestFinished(() => client.close());
    return client;
  };
  return { calls, connect };
}
