// How many writes a second one process and four queue into one PostgreSQL database that is a little way off.
import { equal } from 'node:assert/strict';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { summarise } from '../summarise.mjs';
import { delayed } from './postgres-server.mjs';
import { openOutbox } from './writer.mjs';

const ROUNDS = 5;
const FOR_MS = 3000;
const ADDED_ROUND_TRIP_MS = 2;

async function writesPerSecond(url, outbox, processes) {
  const members = Array.from({ length: processes }, (_, n) =>
    fork(new URL('fleet-member.mjs', import.meta.url), [url, n]),
  );
  const exits = members.map((member) => once(member, 'exit'));
  const total = async () =>
    (await Promise.all(members.map((member) => once(member, 'message')))).reduce((sum, [n]) => sum + n, 0);
  const warmUp = await total();
  for (const member of members) member.send(FOR_MS);
  const all = await total();
  await Promise.all(exits);
  equal((await outbox.drop({})).changed, all);
  return ((all - warmUp) * 1000) / FOR_MS;
}

/** Prints the comparison. `direct` is the URL of an empty database. */
export async function compareFleets(direct) {
  const url = await delayed(direct, ADDED_ROUND_TRIP_MS);
  const outbox = await openOutbox(direct);
  const rounds = [];
  while (rounds.length < ROUNDS)
    rounds.push([await writesPerSecond(url, outbox, 1), await writesPerSecond(url, outbox, 4)]);
  await outbox.close();
  const [one, four] = [0, 1].map((index) => summarise(rounds.map((round) => round[index])));
  console.log(`PostgreSQL with ${ADDED_ROUND_TRIP_MS} ms of added round trip, one write in flight in each process:\n`);
  console.log('| One process | Four processes | Ratio |\n|---|---|---|');
  console.log(`| ${one.text} | ${four.text} | ${(four.median / one.median).toFixed(2)} |\n`);
}
