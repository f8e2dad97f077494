import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, delimiter, dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { expect } from 'vitest';
import { classpath, QUICK_JVM } from '../../support/java.ts';
import { eventually, kill } from '../../support/servers.ts';

const run = promisify(execFile);
const SOURCES = resolve('test/java/app');

/** A Spring Boot application of Shop.java and generated classes, in a temporary folder. */
export function shopApplication() {
  const folder = mkdtempSync(join(tmpdir(), 'switchgear-java-'));
  let javaFlags;
  let child;
  let log;

  const shop = {
    folder,
    origin: undefined,
    write(file, text) {
      const path = join(folder, file);
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, text);
      return path;
    },
    /** Writes the files and compiles their Java. Any warning is an error. */
    async compile(files) {
      // Spring Cloud is left out, to show that the Feign client doesn't need it.
      const libraries = classpath()
        .split(delimiter)
        .filter((jar) => !basename(jar).startsWith('spring-cloud'));
      javaFlags = [...QUICK_JVM, '-cp', [join(folder, 'classes'), SOURCES, ...libraries].join(delimiter)];
      const sources = files.map(({ file, text }) => shop.write(file, text)).filter((file) => file.endsWith('.java'));
      await run('javac', [
        ...QUICK_JVM.map((flag) => `-J${flag}`),
        ...['-Xlint:all,-path,-processing,-classfile', '-Werror', '--release', '17', '-encoding', 'UTF-8'],
        ...['-proc:none', '-parameters', '-cp', libraries.join(delimiter), '-d', join(folder, 'classes')],
        ...[...sources, join(SOURCES, 'shop/Shop.java'), join(SOURCES, 'runner/Rounds.java')],
      ]);
    },
    /** Sets the `clients` properties for the next start. */
    configure(clients) {
      const server = { address: '127.0.0.1', port: 0 };
      const exposed = { 'management.endpoints.web.exposure.include': 'prometheus' };
      shop.write('deployment.yml', JSON.stringify({ clients, server, ...exposed }));
    },
    runJava: (...args) => run('java', [...javaFlags, ...args], { cwd: folder }),
    /** Starts with these YAML files; with none, the Java settings apply. Rejects with the log if start-up fails. */
    async start(...configs) {
      const location = `--spring.config.location=${[...configs, 'deployment.yml'].map((file) => `file:${file}`)}`;
      child = spawn('java', [...javaFlags, 'shop.Shop', location], { cwd: folder });
      log = '';
      for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (log += chunk));
      const port = await Promise.race([
        eventually(() => /Listening on (\d+)\./.exec(log)[1], 200_000),
        once(child, 'close').then(() => Promise.reject(new Error(log))),
      ]);
      shop.origin = `http://127.0.0.1:${port}`;
    },
    async ask(method, path, query) {
      const response = await fetch(`${shop.origin}/${path}?${new URLSearchParams(query)}`, { method });
      expect(response.status, log).toBe(200);
      return response.json();
    },
    /** The writes in one state of a dependency's queue, oldest first. */
    queued(name, state) {
      const path = join(folder, 'queues', name, state);
      return readdirSync(path)
        .sort()
        .map((file) => JSON.parse(readFileSync(join(path, file), 'utf8')));
    },
    kill: () => child && kill(child),
    async remove() {
      await shop.kill();
      rmSync(folder, { recursive: true, force: true });
    },
  };
  return shop;
}
