import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { resolve } from 'node:path';

const POM = resolve('test/java/pom.xml');

/** The jars that test/java/pom.xml names. Maven fetches them once for each version of that file. */
export function classpath() {
  const folder = resolve('node_modules/.cache/java');
  const file = resolve(folder, createHash('sha256').update(readFileSync(POM)).digest('hex'));
  if (!existsSync(file)) {
    mkdirSync(folder, { recursive: true });
    execFileSync('mvn', ['-B', '-q', '-f', POM, 'dependency:build-classpath', `-Dmdep.outputFile=${file}`]);
  }
  return readFileSync(file, 'utf8');
}

/** Flags that make a short-lived JVM start sooner. */
export const QUICK_JVM = ['-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC'];
