// Loaded with --import, this ends a process that tries to connect to anything but a loopback server of its own.
// An exception would not do: a fallback would hide it.
import { Server, Socket } from 'node:net';

const ports = new Set();
const { listen } = Server.prototype;
const { connect } = Socket.prototype;

Server.prototype.listen = function (...args) {
  this.prependOnceListener('listening', () => ports.add(this.address().port));
  return listen.apply(this, args);
};

Socket.prototype.connect = function (...args) {
  const [first, second] = args.flat();
  const { port, host, path } = typeof first === 'object' ? first : { port: first, host: second };
  const isLoopback = typeof host !== 'string' || ['127.0.0.1', '::1', 'localhost'].includes(host);
  if (!path && isLoopback && ports.has(Number(port))) return connect.apply(this, args);
  console.error(`It tried to connect to ${path ?? `${host}:${port}`}, which is not a server of its own.`);
  process.exit(1);
};
