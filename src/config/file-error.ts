const CAUSES: Readonly<Record<string, string>> = {
  ENOENT: 'there is no such file; check the path',
  ENOTDIR: 'part of the path is a file, not a folder; check the path',
  EEXIST: 'a file stands where a folder is needed; choose another path',
  EISDIR: 'it is a folder; name a file in it',
  EACCES: 'permission is denied; check who owns it',
  ENOSPC: 'the disk is full; free some space',
};

/** Says in plain words why a file could not be read or written, and what to do. */
export function describeFileError(error: unknown): string {
  const { code = '', message } = error as NodeJS.ErrnoException;
  return CAUSES[code] ?? message;
}
