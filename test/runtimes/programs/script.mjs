import { runAll } from './scenarios.mjs';

console.log(JSON.stringify(await runAll(JSON.parse(process.argv[2]))));
