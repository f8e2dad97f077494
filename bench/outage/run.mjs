// A service with a healthy and a hanging upstream, then an overloaded upstream: unprotected and with each library.
import { main } from '../harness/main.mjs';
import { overload } from '../overload/suite.mjs';
import { outage } from './suite.mjs';

await main([outage, overload], { rounds: 1 });
