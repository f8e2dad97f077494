import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratchFolder } from './scratch.ts';

/** A new self-signed certificate for 127.0.0.1 and localhost, as PEM and as files. */
export function certificate() {
  const folder = scratchFolder();
  const [keyFile, certFile] = ['key', 'cert'].map((name) => join(folder, name));
  const key = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:prime256v1', '-nodes', '-keyout', keyFile];
  const subject = ['-subj', `/CN=${crypto.randomUUID()}`, '-addext', 'subjectAltName=IP:127.0.0.1,DNS:localhost'];
  execFileSync('openssl', ['req', '-x509', ...key, '-out', certFile, ...subject], { stdio: 'pipe' });
  return { key: readFileSync(keyFile), cert: readFileSync(certFile), keyFile, certFile };
}
