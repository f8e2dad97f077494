// A service with a healthy and a hanging upstream, unprotected and with each library.
import { main } from '../harness/main.mjs';
import { outage } from './suite.mjs';

await main([outage], { rounds: 1 });
