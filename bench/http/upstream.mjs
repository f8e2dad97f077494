// Answers each GET with its own path. It parses nothing but the request line, so that the client is what is measured.
import { createServer } from 'node:net';
import { listen } from '../harness/loopback.mjs';
import { serve } from '../harness/processes.mjs';

const END = '\r\n\r\n';
const METHOD = 'GET ';
let requests = 0;

const server = createServer({ noDelay: true }, (socket) => {
  let unread = '';
  socket.on('error', () => {});
  socket.on('data', (chunk) => {
    unread += chunk.toString('latin1');
    for (let end = unread.indexOf(END); end !== -1; end = unread.indexOf(END)) {
      const path = unread.slice(METHOD.length, unread.indexOf(' ', METHOD.length));
      unread = unread.slice(end + END.length);
      requests++;
      socket.write(`HTTP/1.1 200 OK\r\ncontent-type: text/plain\r\ncontent-length: ${path.length}${END}${path}`);
    }
  });
});

serve({ origin: await listen(server) }, { count: () => ({ requests }) });
