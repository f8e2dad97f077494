import { fork } from 'node:child_process';
import { once } from 'node:events';

/** Starts a script that calls `serve`. Gives what it announced, with `ask(command)` and `stop()`. */
export async function start(script, ...args) {
  // Without this process's flags, so that `--cpu-prof` profiles only what is measured.
  const child = fork(script, args, { execArgv: [] });
  const died = (code, signal) => {
    throw new Error(`${script} ended early, with ${signal ?? code}`);
  };
  child.on('exit', died);
  const reply = async () => (await once(child, 'message'))[0];
  return {
    ...(await reply()),
    ask(command) {
      child.send(command);
      return reply();
    },
    async stop() {
      child.off('exit', died).disconnect();
      await once(child, 'exit');
    },
  };
}

/** Announces this process to the one that started it, answers its commands, and ends when it does. */
export function serve(announcement, commands) {
  process.on('message', (command) => process.send(commands[command]() ?? {}));
  process.on('disconnect', () => process.exit());
  process.send(announcement);
}
