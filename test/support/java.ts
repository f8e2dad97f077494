import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { resolve } from 'node:path';

/** The jars that a POM names. Maven fetches them once for each version of that file. */
export function classpath(pom = 'test/java/pom.xml') {
  const folder = resolve('node_modules/.cache/java');
  const file = resolve(folder, createHash('sha256').update(readFileSync(pom)).digest('hex'));
  if (!existsSync(file)) {
    mkdirSync(folder, { recursive: true });
    execFileSync('mvn', ['-B', '-q', '-f', pom, 'dependency:build-classpath', `-Dmdep.outputFile=${file}`]);
  }
  return readFileSync(file, 'utf8');
}

/** Flags that make a short-lived JVM start sooner. */
export const QUICK_JVM = ['-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC'];
