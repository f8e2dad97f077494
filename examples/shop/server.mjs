// CATALOG_URL=… PAYMENTS_URL=… RECOMMENDATIONS_URL=… [PORT=3000] [OUTBOX=outbox.db] node server.mjs
import { shop } from './shop.mjs';

const { CATALOG_URL, PAYMENTS_URL, RECOMMENDATIONS_URL, PORT = 3000, OUTBOX = 'outbox.db' } = process.env;
if (!CATALOG_URL || !PAYMENTS_URL || !RECOMMENDATIONS_URL) {
  console.error('Set CATALOG_URL, PAYMENTS_URL and RECOMMENDATIONS_URL, or try it with: npm run example');
  process.exit(2);
}

const origins = { catalog: CATALOG_URL, payments: PAYMENTS_URL, recommendations: RECOMMENDATIONS_URL };
const { app, close } = shop(origins, OUTBOX);
const server = app.listen(Number(PORT), '127.0.0.1', (error) => {
  if (error) throw error;
  console.log(`http://127.0.0.1:${server.address().port}`);
});
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => server.close(close));
