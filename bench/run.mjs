// What a guard costs, case by case. `--help` says how to run a part of it.
import { calls } from './calls/suite.mjs';
import { main } from './harness/main.mjs';
import { http } from './http/suite.mjs';
import { idle } from './idle/suite.mjs';
import { observed } from './observed/suite.mjs';
import { window } from './window/suite.mjs';

await main([calls, window, http, observed, idle], { rounds: 5 });
